// The waterfall's time axis. A day's wait for approval would squeeze all work into one pixel, so stretches in
// which nothing works can be shortened.

const LONG_WAIT = 1000;

/** `work` is [from, to] pairs in milliseconds. Gives `at(time)` from 0 to 1, its inverse, and the cuts made. */
export function timeScale(start, end, work, shorten) {
  const idle = [];
  let reached = start;
  for (const [from, to] of [...work, [end, end]].sort((a, b) => a[0] - b[0])) {
    if (from > reached) idle.push({ from: reached, to: from });
    reached = Math.max(reached, to);
  }
  const busy = end - start - idle.reduce((sum, { from, to }) => sum + to - from, 0);
  const cuts = shorten ? idle.filter(({ from, to }) => to - from > Math.max(LONG_WAIT, busy)) : [];
  const kept = end - start - cuts.reduce((sum, { from, to }) => sum + to - from, 0);
  const width = Math.max(1, kept) * Math.min(0.3, 1 / (cuts.length || 1));

  const stops = [{ time: start, place: 0 }];
  const reach = (time, length = time - stops.at(-1).time) =>
    stops.push({ time, place: stops.at(-1).place + length });
  for (const { from, to } of cuts) {
    reach(from);
    reach(to, width);
  }
  reach(end);
  const total = stops.at(-1).place || 1;
  return {
    cuts,
    at: (time) => between(stops, "time", "place", time) / total,
    time: (share) => between(stops, "place", "time", share * total),
  };
}

function between(stops, given, wanted, value) {
  const next = stops.findIndex((stop) => stop[given] >= value);
  if (next <= 0) return stops.at(next)[wanted];
  const [a, b] = [stops[next - 1], stops[next]];
  return a[wanted] + ((value - a[given]) / (b[given] - a[given])) * (b[wanted] - a[wanted]);
}
