// A linear layer, in whichever form is fastest for the number of rows it will see.
#pragma once
#include "matrices.h"

struct Linear {
  // Fewer rows in all, as when acting, do not repay transposing the weight.
  static constexpr long FEW_ROWS = 96;

  float* weight;                // [outputs, inputs]
  long outputs, inputs, dense;  // the inputs after the first `dense` are mostly zeros
  bool few;
  Buffer table;  // the weight's transpose

  Linear(float* weight, long outputs, long inputs, long dense, long all_rows)
      : weight(weight),
        outputs(outputs),
        inputs(inputs),
        dense(dense),
        few(all_rows <= FEW_ROWS),
        table(few ? 0 : inputs, outputs) {
    if (!few) transpose(outputs, inputs, {weight, inputs}, table);
  }

  // out = start + input @ weight.T, for n rows.
  [[gnu::noinline]] void operator()(long n, Rows input, Rows start, Rows out) const {
    if (!few) {
      product(n, dense, outputs, input, table, start, out);
      if (dense < inputs)
        add_sparse_product(n, inputs - dense, outputs, input.from(0, dense), table.from(dense),
                           out);
      return;
    }
    const Buffer columns(inputs, n), results(outputs, n), sums(n, outputs);
    transpose(n, inputs, input, columns);
    // Fetching the weight is the cost here, so threads divide it, and callers keep the rows whole.
    share(outputs, inputs, nullptr, 0, [&](long begin, long end, float*) {
      product(end - begin, inputs, (n + LANES - 1) / LANES * LANES,
              Rows{weight, inputs}.from(begin), columns, ZEROS, results.from(begin));
    });
    transpose(outputs, n, results, sums);
    for (long r = 0; r < n; r++) {
      if (start.data) add_row(outputs, start[r], sums[r]);
      std::copy_n(sums[r], outputs, out[r]);
    }
  }
};
