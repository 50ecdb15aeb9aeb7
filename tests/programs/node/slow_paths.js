// step() has three functions inlined. Once it is optimised, grow() is never called; but the slow
// paths of the other two, a write barrier and the truncation of a large number, follow its code.
'use strict';
const old = Array.from({ length: 64 }, () => ({ held: null }));
gc();
gc();

function store(i, young) { old[i & 63].held = young; }
function truncate(x) { return x | 0; }
function grow(list) { list.push(1); }

function step(count, x, young, list) {
  let bits = 0;
  for (let i = 0; i < count; i++) {
    store(i, young);
    bits ^= truncate(x * i);
  }
  if (list) grow(list);
  return bits;
}

for (const f of [step, store, truncate, grow]) %PrepareFunctionForOptimization(f);
for (const list of [[0], [0], null, null]) step(10, 1e30, {}, list);
%OptimizeFunctionOnNextCall(step);
step(10, 1e30, {}, null);
process.title = 'optimised';
step(3e7, 1e30, {}, null);
