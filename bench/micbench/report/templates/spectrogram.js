"use strict";
// Spectrograms are drawn when they are asked for, so a report costs nothing for the takes that nobody opens.
const RATE_HZ = 16000;
const WINDOW = 512;
const RANGE_DB = 70;
const MARGIN = { left: 70, right: 10, top: 12, bottom: 30 };
const SHADES = [[0, 0, 4], [66, 10, 104], [147, 38, 103], [221, 81, 58], [252, 165, 10], [252, 255, 164]];

function fft(real, imaginary) {
  const count = real.length;
  for (let index = 1, reversed = 0; index < count; index++) {
    let bit = count >> 1;
    for (; reversed & bit; bit >>= 1) reversed ^= bit;
    reversed ^= bit;
    if (index < reversed) [real[index], real[reversed]] = [real[reversed], real[index]];
  }
  for (let half = 1; half < count; half *= 2) {
    for (let offset = 0; offset < half; offset++) {
      const [cos, sin] = [Math.cos((Math.PI * offset) / half), -Math.sin((Math.PI * offset) / half)];
      for (let even = offset, odd = offset + half; even < count; even += 2 * half, odd += 2 * half) {
        const x = real[odd] * cos - imaginary[odd] * sin;
        const y = real[odd] * sin + imaginary[odd] * cos;
        real[odd] = real[even] - x;
        imaginary[odd] = imaginary[even] - y;
        real[even] += x;
        imaginary[even] += y;
      }
    }
  }
}

// For each column of the picture, the level in dB at each frequency.
function spectra(samples, canvas) {
  const columns = canvas.width - MARGIN.left - MARGIN.right;
  return Array.from({ length: columns }, (_, column) => {
    const first = Math.round(((column + 0.5) / columns) * samples.length - WINDOW / 2);
    const hann = (index) => Math.sin((Math.PI * index) / WINDOW) ** 2;
    const real = Float64Array.from({ length: WINDOW }, (_, index) => (samples[first + index] ?? 0) * hann(index));
    const imaginary = new Float64Array(WINDOW);
    fft(real, imaginary);
    return real.slice(0, WINDOW / 2).map((x, bin) => 10 * Math.log10(x ** 2 + imaginary[bin] ** 2 + 1e-20));
  });
}

// `span` is the start and stop of a step to outline, if any.
function drawSpectrogram(canvas, columns, topDb, seconds, span) {
  const pen = canvas.getContext("2d");
  const [width, height] = [columns.length, canvas.height - MARGIN.top - MARGIN.bottom];
  const image = pen.createImageData(width, height);
  columns.forEach((levels, x) => {
    for (let y = 0; y < height; y++) {
      const level = levels[Math.floor((1 - (y + 0.5) / height) * levels.length)];
      const shade = Math.max(0, Math.min(0.999, 1 + (level - topDb) / RANGE_DB)) * (SHADES.length - 1);
      const [dark, light] = SHADES.slice(Math.floor(shade));
      image.data.set([...dark.map((part, index) => part + (light[index] - part) * (shade % 1)), 255], 4 * (y * width + x));
    }
  });
  pen.reset();
  pen.putImageData(image, MARGIN.left, MARGIN.top);
  const xOf = (time) => MARGIN.left + (time / seconds) * width;
  Object.assign(pen, { font: "20px sans-serif", fillStyle: "#4d5868", textAlign: "right", textBaseline: "middle" });
  for (let khz = 0; khz <= RATE_HZ / 2000; khz += 2) {
    pen.fillText(`${khz} kHz`, MARGIN.left - 6, MARGIN.top + height * (1 - khz / (RATE_HZ / 2000)));
  }
  pen.textAlign = "center";
  const tick = seconds < 4 ? 0.5 : Math.ceil(seconds / 8);
  for (let time = tick; time < 0.98 * seconds; time += tick) pen.fillText(`${time} s`, xOf(time), canvas.height - 14);
  Object.assign(pen, { strokeStyle: "#00e5ff", lineWidth: 2 });
  if (span) pen.strokeRect(xOf(span[0]) - 1, MARGIN.top, xOf(span[1]) - xOf(span[0]) + 2, height);
}
