// The chart of activity over time: a row for each busy track, and one for console lines.
'use strict';

const AXIS_PIXELS = 22;
const LINES_ROW_PIXELS = 18;

class Overview {
  // `describe(time)` is the text under the mouse. `onOpen(time, row)` follows a click.
  constructor({rows, labels, begin, end, hasLines, formatTime, describe, onOpen}) {
    Object.assign(this, {rows, begin, formatTime, duration: Math.max(end - begin, 1), lines: []});
    this.canvas = document.getElementById('overview');
    this.rowPixels = Math.round(Math.max(22, Math.min(64, 128 / rows.length)));
    this.height = rows.length * this.rowPixels + (hasLines ? LINES_ROW_PIXELS : 0);
    this.canvas.style.height = `${this.height + AXIS_PIXELS}px`;
    labels.forEach(label => this.addLabel(label, this.rowPixels));
    if (hasLines)
      this.addLabel('console', LINES_ROW_PIXELS);

    const cursor = document.getElementById('cursor'), tip = document.getElementById('tip');
    const share = event => Math.max(0, Math.min(event.offsetX / this.canvas.clientWidth, 1));
    const time = event => Math.min(Math.round(begin + share(event) * this.duration), end);
    this.canvas.addEventListener('click', event =>
      onOpen(time(event), rows[Math.floor(event.offsetY / this.rowPixels)]));
    this.canvas.addEventListener('mouseleave', () => cursor.hidden = true);
    this.canvas.addEventListener('mousemove', event => {
      cursor.hidden = false;
      cursor.style.left = `${100 * share(event)}%`;
      tip.style.transform = `translateX(${-100 * share(event)}%)`;
      tip.textContent = describe(time(event));
    });
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.draw());
  }

  addLabel(text, pixels) {
    const label = element('div', '', text);
    label.title = text;
    label.style.lineHeight = `${pixels}px`;
    document.getElementById('labels').append(label);
  }

  share(time) {
    return (time - this.begin) / this.duration;
  }

  // The id of the track to show for a moment of a part: `wanted`, a row, if the part has any of
  // it; else the one that is busiest at that time; else the one that is busiest in the part.
  trackAt(time, part, wanted) {
    const activity = ({counts, states}, begin, end) => {
      const column = at => Math.min(Math.floor(this.share(at) * counts.length), counts.length - 1);
      let sum = 0;
      for (let i = column(begin); i <= column(end); i++)
        sum += counts[i] + (states[i] === 'c');
      return sum;
    };
    if (wanted && activity(wanted, part.first, part.last))
      return wanted.track;
    const lead = (a, b, begin, end) => activity(b, begin, end) - activity(a, begin, end);
    const busiestFirst = (a, b) => lead(a, b, time, time) || lead(a, b, part.first, part.last);
    return [...this.rows].sort(busiestFirst)[0].track;
  }

  // Lays the element with this id over a stretch of time, or hides it if there is none.
  place(id, begin, end) {
    const box = document.getElementById(id);
    const left = Math.max(this.share(begin), 0), right = Math.min(this.share(end), 1);
    box.hidden = !(left <= right);
    box.style.left = `${100 * left}%`;
    box.style.width = `${100 * (right - left)}%`;
  }

  setLines(lines, areMatches) {
    Object.assign(this, {lines, areMatches});
    this.draw();
  }

  draw() {
    const {canvas} = this, ratio = devicePixelRatio;
    const style = getComputedStyle(canvas), pen = canvas.getContext('2d');
    this.width = canvas.clientWidth;
    canvas.width = this.width * ratio;
    canvas.height = canvas.clientHeight * ratio;
    pen.scale(ratio, ratio);
    const paint = (colour, ...box) => {
      pen.fillStyle = style.getPropertyValue(colour);
      pen.fillRect(...box);
    };

    const rows = this.rows.map(row => this.resample(row));
    const peaks = rows.map(bars => Math.max(1, ...bars.map(bar => bar.rate)));
    // A row that sums many tracks would flatten the others.
    const most = Math.max(...peaks.filter((_, i) => this.rows[i].tracks === 1));
    rows.forEach((bars, i) =>
      this.drawRow(paint, bars, i * this.rowPixels, Math.max(most, peaks[i])));
    this.drawLines(paint, this.rows.length * this.rowPixels);
    this.drawAxis(pen, paint);
  }

  // One bar for each pixel, which loses neither a peak nor a gap.
  resample({counts, states}) {
    return Array.from({length: Math.max(this.width, 1)}, (_, x) => {
      const first = Math.floor(x * counts.length / this.width);
      const end = Math.max(Math.floor((x + 1) * counts.length / this.width), first + 1);
      return {rate: Math.max(0, ...counts.slice(first, end)), states: states.slice(first, end)};
    });
  }

  // Heights are square roots, so that a quiet thread shows beside a busy one.
  drawRow(paint, bars, top, most) {
    const height = this.rowPixels - 3;
    bars.forEach(({rate, states}, x) => {
      const bar = rate && Math.max(1, Math.round(height * Math.sqrt(rate / most)));
      if (states.includes('c'))
        paint('--open', x, top + 1, 1, height);
      paint('--accent', x, top + 1 + height - bar, 1, bar);
      if (states.includes('g'))
        paint('--gap', x, top + 1, 1, bar ? Math.ceil(height / 3) : height);
    });
  }

  // Each pixel takes the colour of its gravest line.
  drawLines(paint, top) {
    const levels = new Uint8Array(this.width + 1).fill(255);
    for (const {time, level} of this.lines) {
      const x = Math.floor(this.share(time) * this.width);
      if (level < levels[x])
        levels[x] = level;
    }
    levels.forEach((level, x) => {
      const kind = gravity(level), stands = kind || this.areMatches;
      const colour = this.areMatches ? '--found' : `--${kind || 'faint'}`;
      const box = stands ? [x, top + 3, 2, 12] : [x, top + 7, 1, 4];
      if (level !== 255)
        paint(colour, ...box);
    });
  }

  drawAxis(pen, paint) {
    const least = Math.max(this.duration * 110 / Math.max(this.width, 1), 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5, 10].map(factor => factor * power).find(size => size >= least);
    pen.font = '11px system-ui, sans-serif';
    paint('--rule', 0, this.height, this.width, 1);
    for (let i = Math.ceil(this.begin / step); this.share(i * step) <= 1; i++) {
      const x = Math.round(this.share(i * step) * this.width);
      const text = this.formatTime(i * step, step);
      paint('--faint', x, this.height, 1, 5);
      if (x + 3 + pen.measureText(text).width < this.width)
        pen.fillText(text, x + 3, this.height + 15);
    }
  }
}
