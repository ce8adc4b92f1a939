// The RSSM's time loop over observed rows, forward and back.
#include "rssm.h"

namespace {

// Turns d_state into the old state's gradient, leaving out its way through the gates.
void gru_backward(const Normalised row, const float* old, float* d_state, float* d_gates,
                  float* sums) {
  const long size = row.width / 3;
  along(size, [=](long i, long left) {
    const auto [reset, raw, candidate, update] = Gates(row, i, left);
    const Vec g = load(d_state + i, left), d_product = g * update * (1 - candidate * candidate);
    store(d_gates + i, left, d_product * raw * reset * (1 - reset));
    store(d_gates + size + i, left, d_product * reset);
    store(d_gates + 2 * size + i, left,
          g * (candidate - load(old + i, left)) * update * (1 - update));
    store(d_state + i, left, g * (1 - update));
  });
  row.backward(d_gates, sums);
}

}  // namespace

extern "C" {

// Arrays are [T, B, ...].
// `starts` [B, D + S] comes before row 0, and `initial` [D + S] before any row that is `first`.
// `first` and `embeds` may be null, and `records` is if no backward pass follows.
void scan(long T, long B, long H, long D, long L, long K, long M, float mix, float eps,
          const Weights* w, const float* actions, const float* starts, const float* noise,
          float* embeds, const float* initial, const bool* first, float* records, float* deter,
          float* stoch, float* probs) {
  const long S = L * K, W = Record::width(H, D, S);
  const Cell cell(H, D, L, K, M, mix, eps, *w, T * B);
  const long chunk = std::min(B, chunk_for(H));
  share(B, cell.gates.few ? 0 : T * W, nullptr, 0, [&](long begin, long end, float*) {
    const Buffer scratch(chunk, W);
    for (long b = begin, n; (n = std::min(chunk, end - b)) > 0; b += n)
      for (long t = 0; t < T; t++) {
        const long top = t * B + b;
        const Record s(records ? Rows{records, W}.from(top) : Rows(scratch), H, D, S);
        for (long r = 0, row = top; r < n; r++, row++) {
          const float* given = first && first[row] ? initial : t ? nullptr : starts + row * (D + S);
          std::copy_n(given ? given : deter + (row - B) * D, D, s.joined[r] + H);
          std::copy_n(given ? given + D : stoch + (row - B) * S, S, s.stoch[r]);
          std::copy_n(actions + row * H, H, s.input_raw[r]);
        }
        cell.step(n, s, embeds ? Rows{embeds, H}.from(top) : ZEROS, noise + top * cell.draws,
                  Rows{deter, D}.from(top), Rows{stoch, S}.from(top), Rows{probs, S}.from(top));
      }
  });
}

// d_layers [T, B, 2 H + 3 D + S] gets the gradients of the four layers' outputs. d_small gets those
// of the three norms' gains and biases, then of the initial deter. A sample's gradient counts as
// one of its probabilities (straight through). `starts` gets none.
void scan_backward(long T, long B, long H, long D, long L, long K, long M, float mix, float eps,
                   const Weights* w, const bool* first, float* records, const float* d_deter,
                   const float* d_stoch, const float* d_probs, float* d_layers, float* d_small) {
  const long S = L * K, W = Record::width(H, D, S);
  const long chunk = std::min(B, chunk_for(H));
  share(B, T * W, d_small, 4 * H + 7 * D, [&](long begin, long end, float* input_sums) {
    float *gate_sums = input_sums + 2 * H, *hidden_sums = gate_sums + 6 * D,
          *d_initial = hidden_sums + 2 * H;
    const Buffer d_joined(chunk, H + D), carried_stoch(chunk, S);
    const Rows carried_deter = d_joined.from(0, H);
    auto forget = [&](long r) {
      std::fill_n(carried_deter[r], D, 0.f), std::fill_n(carried_stoch[r], S, 0.f);
    };
    for (long b = begin, n; (n = std::min(chunk, end - b)) > 0; b += n) {
      for (long r = 0; r < n; r++) forget(r);
      for (long t = T - 1; t >= 0; t--) {
        const long top = t * B + b;
        const Record s(Rows{records, W}.from(top), H, D, S);
        const Rows d_input = Rows{d_layers, 2 * H + 3 * D + S}.from(top),
                   d_gates = d_input.from(0, H);
        const Rows d_hidden = d_gates.from(0, 3 * D), d_logits = d_hidden.from(0, H);
        for (long r = 0, row = top; r < n; r++, row++) {
          std::copy_n(carried_stoch[r], S, d_logits[r]);
          add_row(S, d_stoch + row * S, d_logits[r]), add_row(S, d_probs + row * S, d_logits[r]);
          draw_backward(L, K, mix, s.logits[r], d_logits[r]);
          add_row(D, d_deter + row * D, carried_deter[r]);
        }
        by_mode(n, M, s.mode, S, d_logits, H, d_hidden, [&](long m, long rows, Rows from, Rows to) {
          product(rows, S, H, from, {w->to_logits + m * S * H, H}, ZEROS, to);
        });
        for (long r = 0; r < n; r++)
          Normalised(s.hidden_raw[r], w->hidden_gain, w->hidden_bias, H, eps)
              .activate_backward(d_hidden[r], hidden_sums);
        product(n, H, D, d_hidden, {w->from_deter, D}, carried_deter, carried_deter);

        for (long r = 0; r < n; r++)
          gru_backward({s.gates[r], w->gate_gain, w->gate_bias, 3 * D, eps}, s.joined[r] + H,
                       carried_deter[r], d_gates[r], gate_sums);
        for (long r = 0; r < n; r++) std::fill_n(d_joined[r], H, 0.f);
        product(n, 3 * D, H + D, d_gates, {w->gates, H + D}, d_joined, d_joined);

        for (long r = 0; r < n; r++) {
          std::copy_n(d_joined[r], H, d_input[r]);
          Normalised(s.input_raw[r], w->input_gain, w->input_bias, H, eps)
              .activate_backward(d_input[r], input_sums);
        }
        product(n, H, S, d_input, {w->from_stoch, S}, ZEROS, carried_stoch);
        for (long r = 0; r < n; r++)
          if (first && first[top + r]) {
            add_row(D, carried_deter[r], d_initial);
            forget(r);
          }
      }
    }
  });
}
}
