// step() has two functions inlined. Once it is optimised, grow() is never called; but the path on
// which make() calls the collector follows its code.
'use strict';
const kept = [null];

function grow(list) { list.push(1); }
function make(i) { kept[0] = { i, j: i, k: i }; }

function step(count, list) {
  for (let i = 0; i < count; i++) {
    if (list) grow(list);
    make(i);
    if (list) grow(list);
  }
}

for (const f of [step, grow, make]) %PrepareFunctionForOptimization(f);
for (const list of [[0], [0], null, null]) step(10, list);
%OptimizeFunctionOnNextCall(step);
step(10, null);
process.title = 'optimised';
step(3e7, null);
