// The questions that a page has seen, each as the store has it now. A question that leaves the list of open ones
// is looked up, so a receipt never depends on which button was pressed here.

import { Live } from "../live.js";

const RUNNING_PAUSE_MS = 600;

export const questionKey = ({ run, id }) => `${run} ${id}`;

export class Questions {
  #seen = new Map();
  // By run: its questions with their answers, and a mark of the news for which they were last read.
  #followed = new Map();

  /**
   * `open` are the unanswered questions. Gives those and the earlier ones, in the order in which they were first
   * seen, each with the `status` and `problem` of its run if that is followed. A change of `news` reads them again.
   */
  all(open, news = "") {
    for (const question of open) this.#seen.set(questionKey(question), question);
    const openByRun = Map.groupBy(open, ({ run }) => run);
    for (const [run, seen] of Map.groupBy(this.#seen.values(), ({ run }) => run)) {
      const ids = (openByRun.get(run) ?? []).map(({ id }) => id);
      if (news || ids.length < seen.length || this.#followed.has(run)) this.#follow(run, `${news} ${ids}`);
    }
    const listed = new Set(open.map(questionKey));
    return [...this.#seen].map(([key, question]) => {
      const { data, error } = this.#followed.get(question.run)?.live ?? {};
      const stored = data?.questions.find(({ id }) => id === question.id) ?? question;
      const status = error?.status === 404 ? "removed" : data?.status;
      return { ...stored, isListed: listed.has(key), status, problem: data?.problem };
    });
  }

  /** After an answer was sent. The run may have taken it and given it back between two looks at the open ones. */
  lookAt(run) {
    this.#follow(run, null);
  }

  #follow(run, mark) {
    const followed = this.#followed.get(run);
    if (!followed) {
      const pause = ({ status }) => (status === "running" ? RUNNING_PAUSE_MS : null);
      this.#followed.set(run, { mark, live: new Live(`questions?${new URLSearchParams({ run })}`, pause) });
    } else if (followed.mark !== mark) {
      followed.mark = mark;
      followed.live.refresh();
    }
  }

  stop() {
    for (const { live } of this.#followed.values()) live.stop();
  }
}
