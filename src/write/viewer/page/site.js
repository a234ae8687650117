// Reads the site's parts: from its server, or from the files of its directory if the user chose them.
'use strict';

class Site {
  // index.html holds `id`, which changes when the site is written again from other data.
  constructor(id) {
    Object.assign(this, {id, files: null});
  }

  useFiles(files) {
    const path = file => file.webkitRelativePath.replace(/^[^/]*\//, '');
    this.files = new Map([...files].map(file => [path(file), file]));
  }

  // A Response or a File. Either has text() and arrayBuffer().
  async get(path) {
    const found = this.files ? this.files.get(path) : await fetch(path, {cache: 'no-store'});
    if (!found)
      throw new Error('the chosen directory lacks it');
    if (found.ok === false)
      throw new Error(`the server answers ${found.status}`);
    return found;
  }

  async isAnother() {
    try {
      return !(await (await this.get('index.html')).text()).includes(this.id);
    } catch {
      // A browser refuses to read a chosen file that has changed. A server may just be down.
      return Boolean(this.files);
    }
  }

  // The part's bytes. An error's message is a sentence for the user.
  async read(part) {
    const result = await this.get(part.path).then(file => file.arrayBuffer()).catch(error => error);
    // This comes second, to notice a site that is replaced in between.
    if (await this.isAnother()) {
      throw new Error(this.files ?
        'The chosen directory does not hold this page’s recording. Reload the page.' :
        'This site has been written again since the page was loaded. Reload the page.');
    }
    if (result instanceof Error)
      throw new Error(`Cannot read ${part.path}: ${result.message}.`);
    return result;
  }
}
