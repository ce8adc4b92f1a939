// The two wide losses of a world model, each with its gradient from the same pass.
#include "softmax.h"

extern "C" {

// For each row: the sum of softplus(logits), and its gradient, their sigmoid.
void softplus(long rows, long width, const float* logits, float* sums, float* gradient) {
  share(rows, width, nullptr, 0, [&](long begin, long end, float*) {
    for (long r = begin; r < end; r++) {
      Vec sum{};
      along(width, [&](long i, long left) {
        const Vec x = load(logits + r * width + i, left, -INFINITY);
        const Vec small = exp(x > 0 ? -x : x);
        sum += (x < 0 ? Vec{} : x) + log(1 + small);
        store(gradient + r * width + i, left, (x > 0 ? all(1) : small) / (1 + small));
      });
      sums[r] = total(sum);
    }
  });
}

// KL(p, the mixture) for each row, and its gradients. p has L latents of K classes. The logits are
// those of each of M modes' latents, and then of the modes if there are several.
void divergence(long rows, long L, long K, long M, float mix, const float* all_p,
                const float* all_logits, float* kl, float* all_d_p, float* all_d_logits) {
  const long S = L * K, W = M > 1 ? M * (S + 1) : S;
  share(rows, W, nullptr, 0, [&](long begin, long end, float*) {
    std::vector<float> room(M * (2 * S + 2));
    float *q = room.data(), *log_q = q + M * S, *fits = log_q + M * S, *shares = fits + M;
    for (long r = begin; r < end; r++) {
      const float *p = all_p + r * S, *logits = all_logits + r * W;
      float *d_p = all_d_p + r * S, *d_logits = all_d_logits + r * W;
      mixed_probs(M * L, K, mix, logits, q);
      for (long m = 0; m < M; m++) {
        Vec fit{};
        along(S, [&](long i, long left) {
          const Vec logs = log(load(q + m * S + i, left, 1));
          store(log_q + m * S + i, left, logs);
          fit += load(p + i, left) * logs;
        });
        shares[m] = M > 1 ? logits[M * S + m] : 0;
        fits[m] = total(fit) + shares[m];
      }
      Vec own{};
      along(S, [&](long i, long left) {
        const Vec logs = log(load(p + i, left, 1));
        own += load(p + i, left) * logs;
        store(d_p + i, left, logs + 1);
      });
      // After these two, `fits` has each mode's share given p, and `shares` its share beforehand.
      kl[r] = total(own) - normalise(M, fits) + normalise(M, shares);

      for (long m = 0; m < M; m++) {
        if (M > 1) d_logits[M * S + m] = shares[m] - fits[m];
        for (long at = 0; at < S; at += K) {
          const long place = m * S + at;
          auto softmax = [&](long i, long left) { return load(q + place + i, left) - mix / K; };
          Vec sum{};
          along(K, [&](long i, long left) {
            const Vec ratio = load(p + at + i, left) / load(q + place + i, left, 1);
            store(d_logits + place + i, left, ratio);
            add(d_p + at + i, left, -fits[m] * load(log_q + place + i, left));
            sum += softmax(i, left) * ratio;
          });
          const float mean = mix < 1 ? total(sum) / (1 - mix) : 0;
          along(K, [&](long i, long left) {
            float* to = d_logits + place + i;
            store(to, left, fits[m] * softmax(i, left) * (mean - load(to, left)));
          });
        }
      }
    }
  });
}
}
