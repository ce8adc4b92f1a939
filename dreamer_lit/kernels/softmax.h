// Softmax of one row, and sampling from it.
#pragma once
#include "lanes.h"

struct Softmax {
  const float* logits;
  long width;
  float top;

  Softmax(const float* logits, long width) : logits(logits), width(width) {
    Vec most = all(-INFINITY);
    along(width,
          [&](long i, long left) { most = larger(most, load(logits + i, left, -INFINITY)); });
    top = largest(most);
  }

  // Calls visit(i, left, exp(logits - top)) along the row. Returns their sum.
  template <class Visit>
  float sum(Visit visit) const {
    Vec sum{};
    along(width, [&](long i, long left) {
      Vec weight = exp(load(logits + i, left, -INFINITY) - top);
      visit(i, left, weight);
      sum += weight;
    });
    return total(sum);
  }
};

// Turns logits into their softmax, and returns their logsumexp.
inline float normalise(long width, float* logits) {
  const float top = *std::max_element(logits, logits + width);
  float sum = 0;
  for (long i = 0; i < width; i++) sum += logits[i] = std::exp(logits[i] - top);
  for (long i = 0; i < width; i++) logits[i] /= sum;
  return top + std::log(sum);
}

// For `count` categoricals side by side: probs = (1 - mix) softmax + mix / classes. Short loops let
// the processor overlap their turns.
inline void mixed_probs(long count, long classes, float mix, const float* logits, float* probs) {
  const long width = count * classes;
  const float least = mix / classes;
  for (long at = 0; at < width; at += classes) {
    const float top = Softmax(logits + at, classes).top;
    along(classes, [=](long i, long left) {
      store(probs + at + i, left, load(logits + at + i, left) - top);
    });
  }
  along(width, [=](long i, long left) { store(probs + i, left, exp(load(probs + i, left))); });
  for (float* p = probs; p < probs + width; p += classes) {
    Vec sum{};
    along(classes, [&](long i, long left) { sum += load(p + i, left); });
    const float scale = (1 - mix) / total(sum);
    along(classes,
          [=](long i, long left) { store(p + i, left, load(p + i, left) * scale + least); });
  }
}

// The same, and one-hots that invert their cumulative sums at the noise.
inline void draw(long count, long classes, float mix, const float* logits, const float* noise,
                 float* one_hot, float* probs) {
  mixed_probs(count, classes, mix, logits, probs);
  std::fill_n(one_hot, count * classes, 0.f);
  for (long n = 0, at = 0; n < count; n++, at += classes) {
    long index = 0;
    float cumulative = 0;
    for (long i = 0; i < classes - 1; i++) index += (cumulative += probs[at + i]) <= noise[n];
    one_hot[at + index] = 1;
  }
}

// Turns the gradient of those probabilities into that of their logits.
inline void draw_backward(long count, long classes, float mix, const float* logits,
                          float* gradient) {
  for (long n = 0; n < count; n++, logits += classes, gradient += classes) {
    const Softmax row(logits, classes);
    Vec weighted{};
    const float sum = row.sum(
        [&](long i, long left, Vec weight) { weighted += weight * load(gradient + i, left); });
    const float mean = total(weighted) / sum, scale = (1 - mix) / sum;
    row.sum([=](long i, long left, Vec weight) {
      store(gradient + i, left, weight * scale * (load(gradient + i, left) - mean));
    });
  }
}
