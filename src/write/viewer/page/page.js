// Puts the page together from TRACE and CONSOLE. Times count from the trace's first event.
'use strict';

// A view around a moment holds about this many calls.
const CALLS_IN_VIEW = 400;
const MAX_POINTER_CHARACTERS = 1000;

const {parts} = TRACE;
const begin = parts[0]?.begin ?? 0, end = TRACE.end ?? 0;
const formatTime = timeFormatter(end, TRACE.unit);
const tracks = new Map(TRACE.tracks.map(track => [track.id, track]));
const isInTrace = line => parts.length > 0 && line.time >= begin && line.time <= end;
const lines = CONSOLE
  .map(([time, trackId, level, text]) => ({
    time: time ?? -Infinity, trackId, track: tracks.get(trackId)?.label ?? '',
    level, levelName: LEVELS[level] ?? '', text,
  }))
  .sort((a, b) => a.time === b.time ? 0 : a.time - b.time);

parts.forEach((part, i) => part.number = i + 1);

function report(text, isBad = false) {
  byId('status').textContent = text;
  byId('status').className = isBad ? 'bad' : '';
}

// Where nothing happened there is no part. The one before ends with the calls that were open.
function partAt(time) {
  return parts[Math.max(countBefore(parts, part => part.begin > time) - 1, 0)];
}

// Why no part can be opened as things are, if that is so.
function obstacle() {
  if (perfetto.ui.protocol === 'file:') {
    return `The Perfetto UI at ${perfetto.ui} cannot run as a file. Serve a directory that holds ` +
           'both it and this page, or write this site again with an https ui-url.';
  }
  if (location.protocol === 'file:' && !site.files)
    return 'Serve this directory, or choose it above, to open its parts.';
}

const perfettoTime = time => BigInt(TRACE.origin) + BigInt(TRACE.shift) + BigInt(Math.round(time));

// The parameters of Perfetto's address. It ignores a view that reaches outside the part's events.
function viewOf(part, time, {pid, tid}) {
  const share = Math.min(CALLS_IN_VIEW / Math.max(part.calls, 1), 0.25);
  const reach = Math.max((part.last - part.first) * share / 2, 10);
  return {
    visStart: perfettoTime(Math.max(time - reach, part.first)),
    visEnd: perfettoTime(Math.min(time + reach, part.last)),
    ts: perfettoTime(time),
    dur: 0,
    ...(tid && {pid, tid}),
  };
}

// Without `moment`, the whole part is shown. A moment has a `time`, the id of the `track` to bring
// into view, and unless Perfetto can find its mark by that time, the name of a `pointer` to add.
async function openPart(part, moment) {
  if (obstacle()) {
    report(obstacle(), true);
    return;
  }
  partList.select(part.number - 1);
  overview.place('opened', part.begin, part.end);

  const time = moment && Math.max(part.first, Math.min(moment.time, part.last));
  const track = tracks.get(moment?.track) ?? {};
  const name = `part ${part.number}` + (moment ? ` at ${formatTime(time)}` : '');
  const read = async () => {
    const bytes = await site.read(part);
    if (moment?.pointer === undefined)
      return bytes;
    return withPointer(bytes, {
      ts: perfettoTime(time), name: moment.pointer.slice(0, MAX_POINTER_CHARACTERS),
      lane: `Opened at ${formatTime(time)}`, pid: track.pid, tid: track.tid,
    });
  };
  // Perfetto counts from the part's first event. Its titles are ASCII, with little punctuation.
  const zero = formatTime(part.first);
  const title = `${TRACE.title} - ${name} - 0 here is ${zero}`.replace(/µ/g, 'u').replace(/,/g, '');

  report(`Opening ${name}…`);
  try {
    await perfetto.show(read, moment && viewOf(part, time, track),
                        {title, fileName: part.path.split('/').pop()});
    report(`Opened ${name} in Perfetto, whose times count from ${zero}` +
           (moment ? `: this moment is at ${formatTime(time - part.first)} there.` : '.'));
  } catch (error) {
    if (error.name !== 'AbortError')
      report(error.message, true);
  }
}

function openLine(line) {
  const {time} = line;
  if (!isInTrace(line)) {
    report('That line lies outside the trace.');
    return;
  }
  const part = partAt(time);
  const hasTwin = lines[countBefore(lines, other => other.time >= time) + 1]?.time === time;
  openPart(part, {
    time,
    track: line.trackId || overview.trackAt(time, part),
    pointer: hasTwin || !line.trackId ? line.text : undefined,
  });
}

function openTime(time, row) {
  const {list} = lineView, part = partAt(time);
  list.select(Math.min(countBefore(list.items, line => line.time >= time), list.items.length - 1));
  openPart(part, {time, track: overview.trackAt(time, part, row), pointer: 'The opened moment'});
}

function renderPart(part) {
  const link = element('a', '', formatBytes(part.bytes));
  Object.assign(link, {href: part.path, download: '', title: `Download ${part.path}`});
  const row = element('div', `row ${part.gaps ? 'gaps' : ''}`,
                      element('span', 'number', part.number),
                      element('span', 'time', formatTime(Math.max(part.begin, 0))),
                      element('span', 'calls', formatCounted(part.calls, 'call')), link);
  row.title = `${formatTime(part.begin)} to ${formatTime(part.end)}` +
              (part.gaps ? `, with ${formatCounted(part.gaps, 'gap')}` : '');
  return row;
}

function showFacts() {
  const add = (value, text, className = '') =>
    byId('facts').append(element('li', className, element('b', '', value), ` ${text}`));
  const addCount = (count, noun, after = '', className = '') =>
    add(formatCount(count), plural(count, noun) + after, className);
  document.title = byId('title').textContent = TRACE.title;
  add(formatTime(end - begin, Math.max((end - begin) / 1e3, 1)),
      TRACE.unit === 'ns' ? '' : `${TRACE.unit} (the trace has no clock)`);
  const total = key => TRACE.tracks.reduce((sum, track) => sum + track[key], 0);
  addCount(total('calls'), 'call',
           total('untimed') ? ` (${formatCount(total('untimed'))} not seen whole)` : '');
  addCount(TRACE.tracks.length, 'track');
  addCount(parts.length, 'part');
  if (TRACE.gaps)
    addCount(TRACE.gaps, 'gap', '', 'bad');
  if (TRACE.lost)
    addCount(TRACE.lost, 'record', ' lost', 'bad');
  if (TRACE.omittedLines)
    addCount(TRACE.omittedLines, 'later line', ' left out', 'bad');
  byId('caveats').append(...TRACE.caveats.map(text => element('li', '', text)));
  byId('caveats').hidden = !TRACE.caveats.length;
}

const site = new Site(document.documentElement.dataset.site);
const perfetto = new Perfetto(TRACE.uiUrl, text => report(text, true));
const overview = new Overview({
  rows: TRACE.rows,
  labels: TRACE.rows.map(row =>
    row.tracks > 1 ? `${formatCount(row.tracks)} others` : tracks.get(row.track).label),
  begin, end, formatTime,
  hasLines: lines.length > 0,
  describe: time => `${formatTime(time)} · part ${partAt(time).number}`,
  onOpen: openTime,
});
const lineView = new Lines(lines, {
  formatTime: line => isInTrace(line) ? formatTime(line.time) : '',
  onOpen: openLine,
  onView: (shown, isAll) =>
    overview.place('in-view', isAll ? NaN : shown[0]?.time, shown.at(-1)?.time),
  onSearch: (found, isFiltered) => overview.setLines(found, isFiltered),
});
const partList = new List(byId('parts'), {renderRow: renderPart, onOpen: part => openPart(part)});

const hint = byId('status').textContent;
byId('folder').addEventListener('change', event => {
  site.useFiles(event.target.files);
  report(hint);
});
byId('local').hidden = location.protocol !== 'file:' || perfetto.ui.protocol === 'file:';
byId('activity').hidden = !parts.length;
if (!parts.length)
  report('This trace has no calls or marks.');
showFacts();
setWidth('--time-width', formatTime(end).length);
setWidth('--number-width', String(parts.length).length);
partList.setItems(parts);
lineView.search();
