"""How each network is fed, and how its answer is read. Training and analysis share it."""
