// The arrays that packing.py wrote, and the searches in them. A trace has ascending `x`, and `y`.

const PEAK_OVER_MEDIAN = 4; // One line of noise in 65,000 is higher, in a spectrum of one frame.
const MEDIAN_POINTS = 256; // well over the width of a line that a wandering speed has smeared
const MOST_PEAK_GAIN = 1.18; // A tone halfway between two lines of a Hann window is this much higher.
const MISSING_CODE = 255;

async function unpack(text) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let place = 0; place < bytes.length; place++) bytes[place] = characters.charCodeAt(place);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).arrayBuffer();
}

async function unpackTrace(packed) {
  let y = new Float32Array(await unpack(packed.values));
  let x;
  if (packed.x) {
    x = new Float64Array(await unpack(packed.x));
  } else {
    let place = 0;
    x = Float64Array.from(new Uint32Array(await unpack(packed.hops)), (hop) => (place += hop) * packed.step);
  }
  const wholeUpTo = x[packed.whole - 1];
  if (packed.joins_gaps) {
    x = x.filter((_, place) => Number.isFinite(y[place]));
    y = y.filter(Number.isFinite);
  }
  return { ...packed, x, y, wholeUpTo };
}

async function unpackImage(packed) {
  const x = new Float64Array(await unpack(packed.x));
  const y = new Float64Array(await unpack(packed.y));
  const codes = new Uint8Array(await unpack(packed.codes));
  const valueOf = (code) => (code === MISSING_CODE ? null : packed.lowest + code * packed.step);
  const rows = Array.from(y, (_, row) => Array.from(codes.subarray(row * x.length, (row + 1) * x.length), valueOf));
  return { ...packed, x, y, rows, highest: valueOf(MISSING_CODE - 1) };
}

async function unpackChart(packed) {
  const traces = await Promise.all(packed.traces.map(unpackTrace));
  return { ...packed, traces, image: packed.image && (await unpackImage(packed.image)) };
}

function clamp(value, lowest, highest) {
  return Math.min(Math.max(value, lowest), highest);
}

/** Return the first place in an ascending array whose value is not below `wanted`. */
function firstFrom(values, wanted) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] < wanted) low = middle + 1;
    else high = middle;
  }
  return low;
}

function nearestPlace(values, wanted) {
  const after = Math.min(firstFrom(values, wanted), values.length - 1);
  const before = Math.max(after - 1, 0);
  return wanted - values[before] < values[after] - wanted ? before : after;
}

/** Return the places to draw: the lowest and highest point in each column of pixels, and gaps. */
function visiblePlaces({ x, y }, [from, to], columns) {
  const end = Math.min(firstFrom(x, to) + 1, x.length);
  const columnOf = (place) => Math.floor(((x[place] - from) / (to - from)) * columns);
  const places = [];
  let place = Math.max(firstFrom(x, from) - 1, 0);
  while (place < end) {
    const column = columnOf(place);
    let [lowest, highest] = [place, place];
    for (; place < end && columnOf(place) === column; place++) {
      if (!Number.isFinite(y[place])) continue;
      if (!Number.isFinite(y[lowest])) lowest = highest = place;
      if (y[place] < y[lowest]) lowest = place;
      if (y[place] > y[highest]) highest = place;
    }
    places.push(Math.min(lowest, highest));
    if (lowest !== highest) places.push(Math.max(lowest, highest));
  }
  return places;
}

function isSummit({ y }, place) {
  return y[place] > y[place - 1] && y[place] >= y[place + 1];
}

/** Return the place within `reach` of `wanted` that scores highest, or else the nearest one. */
function bestPlace({ x }, wanted, reach, scoreOf) {
  let best = nearestPlace(x, wanted);
  let bestScore = -Infinity;
  for (let place = firstFrom(x, wanted - reach); x[place] <= wanted + reach; place++) {
    const score = scoreOf(place);
    if (score > bestScore) [best, bestScore] = [place, score];
  }
  return best;
}

/**
 * Return a point of a spectrum. A summit is placed between the lines, by a parabola through the
 * logarithms, since the tenth harmonic of a frequency is ten times as far off as that is.
 */
function spectralPoint(trace, place) {
  const { x, y, step } = trace;
  const hasNeighbours = x[place + 1] - x[place - 1] < 2.5 * step && y[place - 1] > 0 && y[place + 1] > 0;
  if (!hasNeighbours || !isSummit(trace, place)) return { x: x[place], y: y[place] };
  const [before, top, after] = [y[place - 1], y[place], y[place + 1]].map(Math.log);
  const offset = (after - before) / (2 * (2 * top - before - after));
  const gain = Math.min(Math.exp((offset * (after - before)) / 4), MOST_PEAK_GAIN);
  return { x: x[place] + offset * step, y: y[place] * gain };
}

/** Return the summits that have a name or stand clear of the noise around them, highest first. */
function peaksOf(trace, names) {
  const named = new Map();
  for (const { value, name } of names) {
    named.set(bestPlace(trace, value, 1.5 * trace.step, (place) => trace.y[place]), name);
  }
  const peaks = [];
  for (let start = 0; start < trace.y.length; start += MEDIAN_POINTS) {
    const around = trace.y.slice(Math.max(start - MEDIAN_POINTS / 2, 0), start + 1.5 * MEDIAN_POINTS).sort();
    const least = PEAK_OVER_MEDIAN * around[around.length >> 1];
    for (let place = start; place < start + MEDIAN_POINTS; place++) {
      if (named.has(place) || (isSummit(trace, place) && trace.y[place] > least)) {
        peaks.push({ ...spectralPoint(trace, place), place, name: named.get(place) ?? "" });
      }
    }
  }
  return peaks.sort((one, other) => other.y - one.y);
}
