"""`python -m eyeground`."""

from eyeground.cli.app import main

main()
