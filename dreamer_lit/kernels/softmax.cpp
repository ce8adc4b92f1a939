// Softmax over contiguous rows, fused with sampling, a mean, or a cross-entropy.
#include "softmax.h"

extern "C" {

void sample(long rows, long width, float mix, const float* logits, const float* noise,
            float* one_hot, float* probs) {
  share(rows, width, nullptr, 0, [=](long begin, long end, float*) {
    const long at = begin * width;
    draw(end - begin, width, mix, logits + at, noise + begin, one_hot + at, probs + at);
  });
}

// out [rows] = softmax(logits) @ values [width].
void softmax_mean(long rows, long width, const float* logits, const float* values, float* out) {
  each_row(rows, width, [=](long r) { out[r] = Softmax(logits + r * width, width).mean(values); });
}

// out [rows] = -sum of shares * log_softmax(logits)[places], both [rows, targets].
void cross_entropy(long rows, long width, long targets, const float* logits, const int64_t* places,
                   const float* shares, float* out, float* log_sums) {
  each_row(rows, width, [=](long r) {
    const Softmax row(logits + r * width, width);
    log_sums[r] = row.top + std::log(row.sum([](long, long, Vec) {}));
    out[r] = 0;
    for (long k = r * targets; k < (r + 1) * targets; k++)
      out[r] += shares[k] * (log_sums[r] - row.logits[places[k]]);
  });
}

void cross_entropy_backward(long rows, long width, long targets, const float* logits,
                            const int64_t* places, const float* shares, const float* log_sums,
                            const float* d_out, float* d_logits) {
  each_row(rows, width, [=](long r) {
    float *to = d_logits + r * width, mass = 0;
    for (long k = r * targets; k < (r + 1) * targets; k++) mass += shares[k] * d_out[r];
    for (long i = 0, left = width; left > 0; i += LANES, left -= LANES)
      store(to + i, left, mass * exp(load(logits + r * width + i, left) - log_sums[r]));
    for (long k = r * targets; k < (r + 1) * targets; k++) to[places[k]] -= shares[k] * d_out[r];
  });
}
}
