// Whole dreams of an actor with one discrete action.
#include "mlp.h"
#include "rssm.h"

// Fills features [T, N, D + S] after row 0, and actions [T, N, A]. from_action is [H, A],
// latent_noise [T - 1, N, draws] and action_noise [T, N].
extern "C" void dream(long T, long N, long H, long D, long L, long K, long M, float mix, float eps,
                      const Weights* w, float* from_action, long count, const Layer* layers,
                      float action_mix, const float* latent_noise, const float* action_noise,
                      float* features, float* actions) {
  const long S = L * K, A = layers[count - 1].outputs, width = layers[0].outputs;
  const Cell cell(H, D, L, K, M, mix, eps, *w, T * N);
  const Network actor(layers, count, D, eps, T * N);
  const Linear by_action(from_action, H, A, A, T * N);
  const long chunk = std::min(N, chunk_for(H));
  share(N, T * (D + S), nullptr, 0, [&](long begin, long end, float*) {
    const Buffer record(chunk, Record::width(H, D, S)), raw(chunk, width), hidden(chunk, width);
    std::vector<float> logits(chunk * A), probs(std::max(chunk * A, S));
    const Record s(record, H, D, S);
    for (long b = begin, n; (n = std::min(chunk, end - b)) > 0; b += n)
      for (long t = 0, top = b;; top += N) {
        const Rows state = Rows{features, D + S}.from(top), action = Rows{actions, A}.from(top);
        actor.forward(n, state, raw, 0, hidden, {logits.data(), A});
        draw(n, A, action_mix, logits.data(), action_noise + top, action.data, probs.data());
        if (++t == T) break;

        for (long r = 0; r < n; r++) {
          std::copy_n(state[r], D, s.joined[r] + H);
          std::copy_n(state[r] + D, S, s.stoch[r]);
        }
        by_action(n, action, ZEROS, s.input_raw);
        cell.step(n, s, ZEROS, latent_noise + top * cell.draws, state.from(N), state.from(N, D),
                  {probs.data(), 0});
      }
  });
}
