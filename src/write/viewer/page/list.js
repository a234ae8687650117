// A list of any length that has elements only for the rows in view. The style sheet's --row is the
// height of each. The keyboard's focus rests on the list, or on a control of the selected row.
'use strict';

// Browsers limit an element's height. Past this, a pixel of scrolling moves the rows by more.
const MAX_SCROLL_PIXELS = 8e6;
const CONTROLS = 'a, button';

class List {
  // `renderRow(item)` makes an element. `onOpen(item)` follows a click or Enter.
  // `onView(items, isAll, rows)` follows each change of what is in view.
  constructor(box, {renderRow, onOpen, onView = () => {}}) {
    Object.assign(this, {box, renderRow, onOpen, onView, items: [], selected: -1});
    this.rows = element('div', 'rows');
    this.space = element('div', '', this.rows);
    box.append(this.space);
    box.addEventListener('scroll', () => this.render());
    box.addEventListener('keydown', event => this.onKey(event));
    box.addEventListener('click', event => this.onClick(event));
    box.addEventListener('focus', () => {
      if (this.selected < 0 && this.items.length && box.matches(':focus-visible'))
        this.select(Math.ceil(this.top / this.rowPixels));
    });
    // Drawing can change the list's size, which an observer must not do at once.
    new ResizeObserver(() => requestAnimationFrame(() => this.render())).observe(box);
  }

  // The selected item stays selected and in view, if it is still there.
  setItems(items) {
    const selected = items.indexOf(this.items[this.selected]);
    this.items = items;
    this.box.scrollTop = 0;
    this.select(selected);
  }

  get rowPixels() {
    return parseInt(getComputedStyle(this.box).getPropertyValue('--row'));
  }

  get scale() {
    const full = this.items.length * this.rowPixels, shown = this.box.clientHeight;
    return full > MAX_SCROLL_PIXELS ? (full - shown) / (MAX_SCROLL_PIXELS - shown) : 1;
  }

  // How far the rows are scrolled, in pixels.
  get top() {
    return Math.round(this.box.scrollTop * this.scale);
  }

  sizeSpace() {
    const pixels = Math.min(this.items.length * this.rowPixels, MAX_SCROLL_PIXELS);
    this.space.style.height = `${pixels}px`;
  }

  select(index) {
    const {box, rowPixels} = this, y = index * rowPixels - this.top;
    this.selected = index;
    this.sizeSpace();
    if (index >= 0 && (y < 0 || y + rowPixels > box.clientHeight))
      box.scrollTop = ((index + 0.5) * rowPixels - box.clientHeight / 2) / this.scale;
    this.render();
  }

  makeRow(index) {
    const row = this.renderRow(this.items[index]), isSelected = index === this.selected;
    row.id = `${this.box.id}-${index}`;
    row.dataset.index = index;
    row.setAttribute('role', 'option');
    row.setAttribute('aria-selected', isSelected);
    row.querySelectorAll(CONTROLS).forEach(control => control.tabIndex = isSelected ? 0 : -1);
    return row;
  }

  render() {
    this.sizeSpace();
    const {box, top, rowPixels} = this, height = box.clientHeight;
    const first = Math.floor(top / rowPixels);
    const shown = this.items.slice(first, Math.ceil((top + height) / rowPixels));
    const rows = shown.map((_, i) => this.makeRow(first + i));
    if (rows.length)
      rows[0].style.marginTop = `${first * rowPixels - top}px`;

    // The focus would be lost with the old rows.
    const wasInRow = this.rows.contains(document.activeElement);
    const selected = rows[this.selected - first];
    this.rows.style.maxHeight = `${height}px`;
    this.rows.replaceChildren(...rows);
    box.setAttribute('aria-activedescendant', selected?.id ?? '');
    this.onView(shown, shown.length === this.items.length, rows);
    if (wasInRow)
      this.rows.querySelector('[tabindex="0"]')?.focus({preventScroll: true});
    if (wasInRow && !box.contains(document.activeElement))
      box.focus({preventScroll: true});
  }

  // A button in a row only selects it, and a link is left to the browser.
  onClick(event) {
    const row = event.target.closest('.row');
    // Dragging over text selects it for copying.
    const isCopying = !getSelection().isCollapsed && this.box.contains(getSelection().anchorNode);
    if (!row || event.target.closest('a') || isCopying)
      return;
    this.selected = Number(row.dataset.index);
    this.render();
    if (!event.target.closest('button'))
      this.onOpen(this.items[this.selected]);
  }

  onKey(event) {
    const page = Math.floor(this.box.clientHeight / this.rowPixels), all = this.items.length;
    const step = {ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: all,
                  Home: -all}[event.key];
    if (step && all) {
      event.preventDefault();
      this.select(Math.max(0, Math.min(this.selected + step, all - 1)));
    } else if (event.key === 'Enter' && event.target === this.box && this.selected >= 0) {
      this.onOpen(this.items[this.selected]);
    }
  }
}
