// Whole dreams of an actor with one discrete action, or with continuous ones.
#include "mlp.h"
#include "rssm.h"

// Fills features [T, N, D + S] after row 0, and actions [T, N, A]. from_action is [H, A],
// latent_noise [T - 1, N, draws] and action_noise [T, N].
// With a `max_std`, actions are Gaussian, their noise is [T, N, A], and they come back unclipped.
// The actor's `raw` values and logits are kept for all rows but the last, as `mlp` would give them.
extern "C" void dream(long T, long N, long H, long D, long L, long K, long M, float mix, float eps,
                      const Weights* w, float* from_action, long count, const Layer* layers,
                      float action_mix, float min_std, float max_std, const float* latent_noise,
                      const float* action_noise, float* features, float* actions, float* all_raw,
                      float* all_logits) {
  const long S = L * K, outputs = layers[count - 1].outputs, width = layers[0].outputs;
  const long A = max_std ? outputs / 2 : outputs;
  const Cell cell(H, D, L, K, M, mix, eps, *w, T * N);
  const Network actor(layers, count, D, eps, T * N);
  const Linear by_action(from_action, H, A, A, T * N);
  const long chunk = std::min(N, chunk_for(H));
  share(N, T * (D + S), nullptr, 0, [&](long begin, long end, float*) {
    const Buffer record(chunk, Record::width(H, D, S)), raw(chunk, width), hidden(chunk, width);
    std::vector<float> last_logits(chunk * outputs), probs(std::max(chunk * A, S));
    const Record s(record, H, D, S);
    for (long b = begin, n; (n = std::min(chunk, end - b)) > 0; b += n)
      for (long t = 0, top = b;; top += N) {
        const Rows state = Rows{features, D + S}.from(top), action = Rows{actions, A}.from(top);
        const bool kept = t + 1 < T;
        float* logits = kept ? all_logits + top * outputs : last_logits.data();
        actor.forward(n, state, kept ? Rows{all_raw, width}.from(top) : Rows(raw),
                      kept * (T - 1) * N, hidden, {logits, outputs});
        if (!max_std)
          draw(n, A, action_mix, logits, action_noise + top, action.data, probs.data());
        for (long r = 0; max_std && r < n; r++)
          along(A, [&](long i, long left) {
            const float *mean = &logits[r * outputs + i], *noise = action_noise + (top + r) * A + i;
            const Vec std = min_std + (max_std - min_std) * sigmoid(load(mean + A, left) + 2);
            store(action[r] + i, left, tanh(load(mean, left)) + std * load(noise, left));
          });
        if (++t == T) break;

        for (long r = 0; r < n; r++) {
          std::copy_n(state[r], D, s.joined[r] + H);
          std::copy_n(state[r] + D, S, s.stoch[r]);
        }
        for (long i = 0; i < n * A; i++) probs[i] = std::clamp(action.data[i], -1.f, 1.f);
        by_action(n, {probs.data(), A}, ZEROS, s.input_raw);
        cell.step(n, s, ZEROS, latent_noise + top * cell.draws, state.from(N), state.from(N, D),
                  {probs.data(), 0});
      }
  });
}
