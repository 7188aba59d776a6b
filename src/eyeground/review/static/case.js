import { requestJson } from "./common.js";

/** One case with all that the grader has not yet saved on it. Its steps run in order, and never on another case. */
export class OpenCase {
  /** As the server last described it. */
  saved = null;
  /** A note that differs from the saved one. */
  draft = null;
  /** Outlines that nobody has fitted to the cup yet, and that are therefore no measurement. */
  sketch = null;
  #draftIsHeld = false;
  #queue = Promise.resolve();
  #failures = 0;

  constructor(id, { grader, onChange, onFailure }) {
    Object.assign(this, { id, grader, onChange, onFailure });
  }

  get shown() {
    return this.saved && { ...this.saved, ...this.sketch };
  }

  get note() {
    return this.draft ?? this.saved?.row.note ?? "";
  }

  get isSettled() {
    return this.draft === null && !this.sketch;
  }

  /** Resolves once all steps so far are done. */
  get done() {
    return this.#queue;
  }

  load() {
    return this.#inTurn(async () => this.#take(await requestJson(`cases/${this.id}`)));
  }

  write(text) {
    [this.draft, this.#draftIsHeld] = [text, false];
  }

  saveNote() {
    return this.#inTurn(async () => {
      const note = this.draft;
      if (note === null || this.#draftIsHeld) return;
      if (note.trim() !== (this.saved.row.note ?? "")) await this.#send("edit", { note });
      if (this.draft === note) this.draft = null;
    });
  }

  /** `changeFor` gets the case as it is after the earlier steps. */
  edit(changeFor) {
    return this.#inTurn(async () => {
      const change = changeFor(this.shown);
      if (this.sketch && change.disc) {
        this.sketch = { ...this.sketch, ...change };
        return this.onChange(this);
      }
      const fitted = change.cup && this.sketch;
      await this.#send("edit", { ...fitted, ...change }, () => fitted && (this.sketch = null));
    });
  }

  startSketch(outlines) {
    this.sketch = outlines;
    this.onChange(this);
  }

  undo() {
    return this.sketch ? this.startSketch(null) : this.#inTurn(() => this.#send("undo"));
  }

  sign() {
    this.saveNote();
    return this.#inTurn(() => this.#send("sign"));
  }

  /** After a step fails, those already typed are dropped. */
  #inTurn(step) {
    const failuresBefore = this.#failures;
    this.#queue = this.#queue
      .then(() => this.#failures === failuresBefore && step())
      .catch((error) => {
        this.#failures += 1;
        this.onFailure(this, error);
      });
    return this.#queue;
  }

  async #send(action, change, onSaved) {
    try {
      const saved = await requestJson(`cases/${this.id}`, { action, change, version: this.saved.version, grader: this.grader() });
      onSaved?.();
      this.#take(saved);
    } catch (error) {
      if (error.status === 409) {
        this.#draftIsHeld = this.draft !== null;
        this.#take(await requestJson(`cases/${this.id}`));
      }
      throw error;
    }
  }

  /** A note that was typed without sight of the saved one goes below it. */
  #take(saved) {
    const [before, now] = [this.saved?.row.note, saved.row.note];
    const isUnseen = this.saved ? this.#draftIsHeld && now !== before : true;
    if (this.draft !== null && now && isUnseen) this.draft = `${now}\n${this.draft}`;
    this.saved = saved;
    this.onChange(this);
  }
}
