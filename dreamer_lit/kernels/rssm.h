// One step of the RSSM. Its last layers are the posterior's, or in a dream the prior's.
#pragma once
#include "linear.h"
#include "norm.h"
#include "softmax.h"

struct Weights {
  float *from_stoch, *input_gain, *input_bias, *gates, *gate_gain, *gate_bias;
  float *from_deter, *hidden_gain, *hidden_bias, *to_logits, *logit_bias;
};

// Each layer's input and output for some rows, side by side in the order that scan.py expects.
struct Record {
  Rows stoch, joined, hidden, input_raw, gates, hidden_raw, logits, mode;

  Record(Rows all, long H, long D, long S)
      : stoch(all),
        joined(all.from(0, S)),
        hidden(joined.from(0, H + D)),
        input_raw(hidden.from(0, H)),
        gates(input_raw.from(0, H)),
        hidden_raw(gates.from(0, 3 * D)),
        logits(hidden_raw.from(0, H)),
        mode(logits.from(0, S)) {}
  static long width(long H, long D, long S) { return 4 * H + 4 * D + 2 * S + 16; }
};

// to = multiply(mode, rows, from) for each row's own mode, with the rows of one mode together.
template <class Multiply>
void by_mode(long n, long M, Rows mode, long inputs, Rows from, long outputs, Rows to,
             Multiply multiply) {
  if (M == 1) return multiply(0, n, from, to);
  const Buffer gathered(n, inputs), results(n, outputs);
  for (long m = 0; m < M; m++) {
    long count = 0;
    for (long r = 0; r < n; r++)
      if (*mode[r] == m) std::copy_n(from[r], inputs, gathered[count++]);
    if (count) multiply(m, count, gathered, results);
    for (long r = n - 1; r >= 0; r--)
      if (*mode[r] == m) std::copy_n(results[--count], outputs, to[r]);
  }
}

struct Gates {
  Vec reset, raw, candidate, update;

  Gates(const Normalised& row, long i, long left) {
    const long size = row.width / 3;
    reset = sigmoid(row.at(i, left));
    raw = row.at(size + i, left);
    candidate = tanh(reset * raw);
    update = sigmoid(row.at(2 * size + i, left) - 1);
  }
};

inline void gru(const Normalised row, const float* old, float* out) {
  along(row.width / 3, [=](long i, long left) {
    const Gates gates(row, i, left);
    const Vec before = load(old + i, left);
    store(out + i, left, before + gates.update * (gates.candidate - before));
  });
}

// H is the hidden width and D the GRU's. There are L latents of K classes, S values in all.
// With M modes, the logits are those of each mode's latents and then of the modes, and a row has
// one more draw of noise.
struct Cell {
  long H, D, L, K, M, S, draws;
  float mix, eps;
  const Weights& w;
  Linear from_stoch, gates, from_deter, to_modes;
  std::vector<Linear> to_logits;  // of each mode

  Cell(long H, long D, long L, long K, long M, float mix, float eps, const Weights& w,
       long all_rows)
      : H(H),
        D(D),
        L(L),
        K(K),
        M(M),
        S(L * K),
        draws(L + (M > 1)),
        mix(mix),
        eps(eps),
        w(w),
        from_stoch(w.from_stoch, H, S, 0, all_rows),
        gates(w.gates, 3 * D, H + D, H + D, all_rows),
        from_deter(w.from_deter, H, D, D, all_rows),
        to_modes(w.to_logits + M * S * H, M > 1 ? M : 0, H, H, all_rows) {
    for (long m = 0; m < M; m++) to_logits.emplace_back(w.to_logits + m * S * H, S, H, H, all_rows);
  }

  // For n rows. `s` comes with the old state, and with the projected action in `input_raw`.
  void step(long n, const Record& s, Rows embed, const float* noise, Rows deter, Rows stoch,
            Rows probs) const {
    from_stoch(n, s.stoch, s.input_raw, s.input_raw);
    for (long r = 0; r < n; r++)
      Normalised(s.input_raw[r], w.input_gain, w.input_bias, H, eps).activate(s.joined[r]);

    gates(n, s.joined, ZEROS, s.gates);
    for (long r = 0; r < n; r++)
      gru({s.gates[r], w.gate_gain, w.gate_bias, 3 * D, eps}, s.joined[r] + H, deter[r]);

    from_deter(n, deter, embed, s.hidden_raw);
    for (long r = 0; r < n; r++)
      Normalised(s.hidden_raw[r], w.hidden_gain, w.hidden_bias, H, eps).activate(s.hidden[r]);
    if (M > 1) {
      const Buffer logits(n, M);
      std::vector<float> chosen(2 * M);
      to_modes(n, s.hidden, {w.logit_bias + M * S, 0}, logits);
      for (long r = 0; r < n; r++) {
        draw(1, M, 0, logits[r], noise + r * draws + L, chosen.data(), chosen.data() + M);
        *s.mode[r] = std::find(chosen.begin(), chosen.end(), 1.f) - chosen.begin();
      }
    }
    by_mode(n, M, s.mode, H, s.hidden, S, s.logits, [&](long m, long rows, Rows from, Rows to) {
      to_logits[m](rows, from, {w.logit_bias + m * S, 0}, to);
    });
    for (long r = 0; r < n; r++) draw(L, K, mix, s.logits[r], noise + r * draws, stoch[r], probs[r]);
  }
};
