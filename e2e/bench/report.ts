import { table } from '../../cli/output.ts';
import type { Row, Source, Trial } from './trial.ts';

export type Figures = Map<Trial, Record<string, number>>;

/** A figure is null if its trial failed, and the peer's also if the row has none. */
export interface Result {
  name: string;
  unit: string;
  ours: number | null;
  peer: number | null;
}

export function resultOf({ name, unit, ours, peer }: Row, figures: Figures): Result {
  const read = (source?: Source) => (source && figures.get(source.trial)?.[source.figure]) ?? null;
  return { name, unit, ours: read(ours), peer: read(peer) };
}

function rounded(value: number): string {
  return value.toLocaleString('en', value < 1000 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
}

function lineOf(row: Row, figures: Figures): string[] {
  const { name, unit, ours, peer } = resultOf(row, figures);
  const [oursText, peerText] = [ours, peer].map((value) => (value === null ? '' : rounded(value))) as [string, string];
  if (ours === null || (row.peer && peer === null)) return [name, unit, oursText, peerText, '', '', 'FAILED'];

  const [judged, times] = peer === null ? [ours, ''] : [ours / peer, '×'];
  const cells = [name, unit, oursText, peerText, times && rounded(judged) + times];
  const { aim } = row;
  if (!aim) return cells;
  const [bound, reached] =
    'atMost' in aim ? [`≤ ${aim.atMost}`, judged <= aim.atMost] : [`≥ ${aim.atLeast}`, judged >= aim.atLeast];
  return [...cells, bound + times, reached ? 'reached' : 'missed'];
}

export function renderTable(rows: Row[], figures: Figures): string {
  return table([['ROW', 'UNIT', 'OURS', 'PEER', 'RATIO', 'AIM'], ...rows.map((row) => lineOf(row, figures))]);
}
