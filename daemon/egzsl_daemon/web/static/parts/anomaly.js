// How unlike its camera's shots a picture is, and where. 1 is the threshold.

import { h } from "../lib/dom.js";

const [FAINT, FULL] = [0.8, 1.3]; // the scores between which the heat fades in

/** It lies over a picture. The map covers the padded square, whose bars the style crops away. */
export function heat(view) {
  const grid = view?.anomaly_map;
  if (!grid) return null;
  const pixel = (score) => {
    const share = Math.min(1, (score - FAINT) / (FULL - FAINT));
    return [255, 220 * (1 - share), 0, 120 * share];
  };
  const canvas = h("canvas.heat", { width: grid.length, height: grid.length, "aria-hidden": true });
  const pixels = Uint8ClampedArray.from(grid.flat().flatMap(pixel));
  canvas.getContext("2d").putImageData(new ImageData(pixels, grid.length), 0, 0);
  return canvas;
}

export function anomalyFigure({ anomaly }) {
  if (anomaly === null) return null;
  const title = "How unlike this camera's shots the picture is. 1 is the threshold.";
  const text = `Anomaly ${anomaly.toFixed(2)}`;
  return h(`span.hint.anomaly${anomaly > 1 ? ".high" : ""}`, { title }, text);
}
