// The console: its list of lines, the search, and the pane that shows a long line whole.
'use strict';

// A row holds at most this many characters. The pane has them all.
const MAX_ROW_CHARACTERS = 1000;
const MAX_MARKED_MATCHES = 500;
const LEVELS = ['EMERG', 'ALERT', 'CRIT', 'ERROR', 'WARNING', 'NOTICE', 'INFO', 'DEBUG'];

class Lines {
  // `formatTime(line)` is '' for a line outside the trace. `onSearch(found, isFiltered)` follows
  // each search. `onOpen` and `onView` are those of List.
  constructor(lines, {formatTime, onOpen, onView, onSearch}) {
    Object.assign(this, {lines, formatTime, onSearch, pattern: null});
    this.list = new List(byId('lines'), {
      renderRow: line => this.renderRow(line),
      onOpen,
      onView: (shown, isAll, rows) => {
        this.fit(shown, rows);
        onView(shown, isAll);
      },
    });
    const widest = key => lines.reduce((most, line) => Math.max(most, line[key].length), 0);
    setWidth('--track-width', Math.min(widest('track'), 24));
    setWidth('--level-width', widest('levelName'));
    byId('lines').classList.toggle('has-tracks', widest('track') > 0);
    byId('lines').classList.toggle('has-levels', widest('levelName') > 0);
    this.listen();
  }

  highlighted(text) {
    const pieces = [];
    let done = 0;
    for (const match of this.pattern ? text.matchAll(this.pattern) : []) {
      if (pieces.length === 2 * MAX_MARKED_MATCHES)
        break;
      if (match[0]) {
        pieces.push(text.slice(done, match.index), element('mark', '', match[0]));
        done = match.index + match[0].length;
      }
    }
    return [...pieces, text.slice(done)];
  }

  renderRow(line) {
    const cell = (className, text) => element('span', className, ...this.highlighted(text));
    const track = Object.assign(cell('track', line.track), {title: line.track});
    const more = Object.assign(element('button', 'more', 'more'), {title: 'Show the whole line'});
    const time = this.formatTime(line);
    return element('div', `row ${gravity(line.level)} ${time ? '' : 'outside'}`,
                   element('span', 'time', time), track, cell('level', line.levelName),
                   cell('text', line.text.slice(0, MAX_ROW_CHARACTERS)), more);
  }

  // Once the rows are laid out: finds those that are cut, and brings a hidden match into sight.
  fit(lines, rows) {
    const texts = rows.map(row => row.querySelector('.text'));
    const isCut = texts.map(text => text.scrollWidth > text.clientWidth);
    rows.forEach((row, i) => row.classList.toggle('cut', isCut[i]));

    const right = box => box?.getBoundingClientRect().right;
    const showsMatch = texts.map(text => right(text.querySelector('mark')) < right(text) - 12);
    // About a quarter of the row goes to what comes before the match.
    const before = Math.round(texts[0]?.clientWidth / 32);
    lines.forEach(({text}, i) => {
      const isHidden = this.pattern && isCut[i] && !showsMatch[i];
      const start = isHidden ? text.search(this.pattern) - before : 0;
      if (start > 0)
        texts[i].replaceChildren('…', ...this.highlighted(text.substr(start, MAX_ROW_CHARACTERS)));
    });

    // The pane stays as it is while the selected line is scrolled out of view.
    const selected = this.list.items[this.list.selected], at = lines.indexOf(selected);
    if (at >= 0 || !selected)
      this.showWhole(isCut[at] ? selected : null);
  }

  showWhole(line) {
    const pane = byId('whole');
    if (line === this.whole)
      return;
    this.whole = line;
    pane.hidden = !line;
    pane.replaceChildren(...this.highlighted(line?.text ?? ''));
    pane.scrollTop = (pane.querySelector('mark')?.offsetTop ?? 0) - 24;
    // The pane takes its room from the list.
    if (line)
      this.list.select(this.list.selected);
  }

  // Capitals in the query make it heed case.
  search() {
    const query = byId('search').value, {lines} = this;
    const source = byId('regex').checked ? query : query.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
    try {
      this.pattern = query ? new RegExp(source, query === query.toLowerCase() ? 'gi' : 'g') : null;
    } catch {
      byId('count').textContent = 'not a regular expression';
      return;
    }
    const matches = text => text.search(this.pattern) >= 0;
    const found = !query ? lines : lines.filter(
      ({text, track, levelName}) =>
        matches(text) || (track && matches(track)) || (levelName && matches(levelName)));
    byId('count').textContent =
      (query ? `${formatCount(found.length)} of ` : '') + formatCounted(lines.length, 'line');
    byId('no-lines').textContent = lines.length ? 'No line matches.' :
      'No console output. It comes from tracef() and tracelog(), given record --events tracef; ' +
      'from the marks named in console-marks; or from a console file.';
    byId('no-lines').hidden = found.length > 0;
    byId('lines').hidden = !found.length;
    this.showWhole(null);
    this.list.setItems(found);
    this.onSearch(found, Boolean(query));
  }

  listen() {
    const box = byId('search');
    box.addEventListener('input', () => this.search());
    byId('regex').addEventListener('change', () => this.search());
    box.addEventListener('keydown', event => {
      if ((event.key === 'Enter' || event.key === 'ArrowDown') && this.list.items.length) {
        event.preventDefault();
        byId('lines').focus();
        this.list.select(Math.max(this.list.selected, 0));
      }
    });
    // The browser's own search would see only the rows in view.
    addEventListener('keydown', event => {
      const isFind = event.key === 'f' && (event.ctrlKey || event.metaKey);
      if ((isFind || event.key === '/') && event.target !== box) {
        event.preventDefault();
        box.focus();
        box.select();
      }
    });
  }
}
