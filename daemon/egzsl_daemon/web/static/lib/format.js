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

export const link = (page, name) => `#/${page}?${new URLSearchParams({ name })}`;
