import { hash } from 'node:crypto';

export type Range = readonly [least: number, most: number];

/** Chance that a seed repeats. Each name has a sequence of its own, so one lane's timing does not change another's draws. */
export class Dice {
  readonly #name: string;
  #thrown = 0;

  constructor(seed: number, name: string) {
    this.#name = `${seed} ${name}`;
  }

  between([least, most]: Range): number {
    const share = hash('sha256', `${this.#name} ${this.#thrown++}`, 'buffer').readUInt32BE() / 2 ** 32;
    return least + Math.floor(share * (most - least + 1));
  }

  pick<T>(choices: readonly T[]): T {
    const choice = choices[this.between([0, choices.length - 1])];
    if (choice === undefined) throw new Error('There is nothing to choose from.');
    return choice;
  }

  shuffle<T>(items: readonly T[]): T[] {
    const left = [...items];
    return items.flatMap(() => left.splice(this.between([0, left.length - 1]), 1));
  }
}
