// What is dropped on the page: files, folders, and folders of class folders.

// What macOS, Synology and Windows leave in folders.
const LITTER = /^(\.|(__macosx|@eadir|thumbs\.db|desktop\.ini)$)/i;

const called = (owner, method) => new Promise((done, fail) => owner[method](done, fail));

export const loose = (file) => ({ file, path: [file.name] });

/** Resolves to a {file, path} for each file at any depth. One that cannot be read has no `file`. */
export async function dropped({ items }) {
  const files = [...items].filter((item) => item.kind === "file");
  const read = (item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? filesUnder(entry, [entry.name]) : loose(item.getAsFile());
  };
  return (await Promise.all(files.map(read))).flat();
}

async function filesUnder(entry, path) {
  try {
    if (entry.isFile) return [{ file: await called(entry, "file"), path }];
    const [reader, entries] = [entry.createReader(), []];
    // A folder is listed a hundred entries at a time.
    for (let some; (some = await called(reader, "readEntries")).length;) entries.push(...some);
    const wanted = entries.filter(({ name }) => !LITTER.test(name));
    wanted.sort((one, other) => one.name.localeCompare(other.name, [], { numeric: true }));
    const found = wanted.map((each) => filesUnder(each, [...path, each.name]));
    return (await Promise.all(found)).flat();
  } catch {
    return [{ path }];
  }
}

/** The innermost folder that holds all the photos, and its sub-folders if there are several. */
export function layout(photos) {
  const folderAt = (depth) => (photo) => photo.path.slice(0, -1)[depth];
  const foldersAt = (depth) => [...new Set(photos.map(folderAt(depth)))];
  let depth = 0;
  while (foldersAt(depth).length === 1 && foldersAt(depth)[0]) depth += 1;
  const classes = foldersAt(depth).filter(Boolean);
  return {
    folder: foldersAt(depth - 1)[0] ?? "",
    classes: classes.length > 1 ? classes : [],
    classOf: folderAt(depth),
  };
}
