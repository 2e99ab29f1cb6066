// What a program wrote, with nothing left in it that hides or reorders text.

// Colours and cursor moves; titles and links; the choice of a character set.
const ESCAPE_CODE = /\x1b\[[0-?]{0,64}[ -/]{0,4}[@-~]|\x1b\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)|\x1b[()][0-9A-Z]/g;
const CONTROL = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

export const withoutEscapeCodes = (text) => text.replace(ESCAPE_CODE, "");

export function spelledOut(text) {
  return text.replace(/\r\n?/g, "\n").replace(CONTROL, (character) => {
    const code = character.charCodeAt(0);
    return code < 0x20 ? String.fromCharCode(0x2400 + code) : `\\u${code.toString(16).padStart(4, "0")}`;
  });
}
