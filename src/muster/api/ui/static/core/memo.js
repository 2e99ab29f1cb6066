/** Remembers the last result, so that a view sorts or filters a long list only when an argument changes. */
export function memo(compute) {
  let last, result;
  return (...given) => {
    if (!last || given.some((each, index) => each !== last[index])) [result, last] = [compute(...given), given];
    return result;
  };
}
