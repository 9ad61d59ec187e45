export const percent = (share) => `${Math.round(100 * share)}%`;

export const count = (number, one, many = `${one}s`) =>
  `${number.toLocaleString()} ${number === 1 ? one : many}`;

export const quoted = (name) => `“${name}”`;

export const sentence = (text) => text[0].toUpperCase() + text.slice(1).replace(/[.\s]*$/, ".");

export const place = ({ camera, region, object, track }) =>
  [camera || "Unnamed camera", region, (object || track) && "object"].filter(Boolean).join(" · ");

export function when(milliseconds) {
  const date = new Date(milliseconds);
  const today = date.toDateString() === new Date().toDateString();
  const style = today ? { timeStyle: "medium" } : { dateStyle: "medium", timeStyle: "short" };
  return date.toLocaleString([], style);
}

const UNITS = { d: 86_400, h: 3600, min: 60, s: 1 };

/** In its two largest units, such as "4 h 50 min". */
export function duration(seconds) {
  const parts = Object.entries(UNITS).map(([unit, size], index, all) => {
    const within = Math.round(seconds) % (all[index - 1]?.[1] ?? Infinity);
    return within >= size && `${Math.floor(within / size)} ${unit}`;
  });
  const first = parts.findIndex(Boolean);
  return first < 0
    ? "under 1 s"
    : parts
        .slice(first, first + 2)
        .filter(Boolean)
        .join(" ");
}

export const link = (page, name) => `#/${page}?${new URLSearchParams({ name })}`;
