import { bytes, number } from "../../core/format.js";

export const MEBIBYTE = 2 ** 20;
export const megabytes = (amount) => bytes(amount * MEBIBYTE);
export const megahertz = (amount) => `${number(Math.round(amount))} MHz`;
export const percent = (part, whole) => `${whole > 0 ? Math.round((100 * part) / whole) : 0}%`;
