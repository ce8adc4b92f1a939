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
  Rows stoch, joined, hidden, input_raw, gates, hidden_raw, logits;

  Record(Rows all, long H, long D, long S)
      : stoch(all),
        joined(all.from(0, S)),
        hidden(joined.from(0, H + D)),
        input_raw(hidden.from(0, H)),
        gates(input_raw.from(0, H)),
        hidden_raw(gates.from(0, 3 * D)),
        logits(hidden_raw.from(0, H)) {}
  static long width(long H, long D, long S) { return 4 * H + 4 * D + 2 * S; }
};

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
  Linear from_stoch, gates, from_deter, to_logits;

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
        to_logits(w.to_logits, M > 1 ? M * (S + 1) : S, H, H, all_rows) {}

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
    const Buffer wide(M > 1 ? n : 0, M * (S + 1));
    const Rows logits = M > 1 ? Rows(wide) : s.logits;
    to_logits(n, s.hidden, {w.logit_bias, 0}, logits);
    std::vector<float> chosen(2 * M);
    for (long r = 0; r < n; r++, noise += draws) {
      long mode = 0;
      if (M > 1) {
        draw(1, M, 0, logits[r] + M * S, noise + L, chosen.data(), chosen.data() + M);
        while (!chosen[mode]) mode++;
      }
      draw(L, K, mix, logits[r] + mode * S, noise, stoch[r], probs[r]);
    }
  }
};
