// Shows traces in one tab of the Perfetto UI, by the protocol that Perfetto documents: send PING
// until it answers PONG, then post the bytes. They are handed over in the browser, not uploaded.
//
// The UI reads a view from its address only while it loads, so each trace loads it anew. The user
// may have gone elsewhere in that tab, so it is used again only if it still answers a PING.
'use strict';

const PING_MS = 100;
const SILENCE_MS = 1000;

const pause = () => new Promise(resolve => setTimeout(resolve, PING_MS));

// A blank tab that this page made is of our origin. Any other page refuses to tell its address.
function isBlank(tab) {
  try {
    return !tab.closed && tab.location.href === 'about:blank';
  } catch {
    return false;
  }
}

class Perfetto {
  // `warn(text)` tells the user of a delay.
  constructor(uiUrl, warn) {
    Object.assign(this, {ui: new URL(uiUrl, location.href), warn, tab: null, pending: null});
    this.ui.hash = '';
    this.loadingUntil = 0;
    this.loadPatienceMs = 15000;
    // A browser allows a new tab only for about five seconds after the click.
    this.answerPatienceMs = 2000;
  }

  // Whether the UI in the tab answers before `deadline`. `signal` ends the wait with an error.
  async answers(deadline, signal) {
    const {tab} = this;
    let hasAnswered = false, listener;
    const answer = new Promise(resolve => listener = ({source, origin, data}) => {
      if (source === tab && origin === this.ui.origin && data === 'PONG')
        resolve(hasAnswered = true);
    });
    addEventListener('message', listener);
    try {
      while (!hasAnswered && !tab.closed && Date.now() < deadline) {
        // Until the UI has loaded, the tab has another origin. The word gives nothing away.
        tab.postMessage('PING', '*');
        await Promise.race([answer, pause()]);
        signal.throwIfAborted();
      }
    } finally {
      removeEventListener('message', listener);
    }
    return hasAnswered;
  }

  async claimTab(signal) {
    if (this.tab && !this.tab.closed) {
      const deadline = Math.max(Date.now() + this.answerPatienceMs, this.loadingUntil);
      if (isBlank(this.tab) || await this.answers(deadline, signal))
        return;
    }
    this.loadingUntil = 0;
    this.tab = window.open('about:blank');
    if (!this.tab) {
      throw new Error('The browser blocked the Perfetto tab. Click again, or allow pop-ups for ' +
                      'this page.');
    }
  }

  // The tab is blanked first: else the old page would answer, and take the trace as it goes away.
  async load(view, signal) {
    const {tab} = this;
    if (!isBlank(tab))
      tab.location.replace('about:blank');
    // In Chromium a page that is a file cannot see the blank tab, only that the UI falls silent.
    const isGone = async () => isBlank(tab) || tab.closed ||
      (location.protocol === 'file:' && !await this.answers(Date.now() + SILENCE_MS, signal));
    while (!await isGone()) {
      await pause();
      signal.throwIfAborted();
    }
    signal.throwIfAborted();
    if (!tab.closed)
      tab.location.replace(view ? `${this.ui}#!/?${new URLSearchParams(view)}` : this.ui);

    this.loadingUntil = Date.now() + this.loadPatienceMs;
    if (!await this.answers(this.loadingUntil, signal)) {
      this.warn(`The Perfetto UI at ${this.ui} has not answered. If it cannot be reached from ` +
                'here, write this site again with another ui-url.');
      if (!await this.answers(Infinity, signal))
        throw new Error('The Perfetto tab was closed.');
    }
    this.loadingUntil = 0;
  }

  // `read()` promises the trace's bytes. `view` holds the parameters of the UI's address, if any.
  // An error's message is a sentence for the user; it is an AbortError if a later call took over.
  async show(read, view, {title, fileName}) {
    this.pending?.abort();
    const {signal} = this.pending = new AbortController();
    await this.claimTab(signal);
    const buffer = await read().catch(error => {
      if (!signal.aborted && isBlank(this.tab))
        this.tab.close();
      throw error;
    });
    signal.throwIfAborted();
    this.tab.focus();
    await this.load(view, signal);
    // Without keepApiOpen the UI would stop answering, as if the user had left it.
    this.tab.postMessage({perfetto: {buffer, title, fileName, keepApiOpen: true}}, this.ui.origin,
                         [buffer]);
  }
}
