// An MLP: linear, LayerNorm and SiLU layers, and perhaps a last one that is linear alone.
#pragma once
#include "matrices.h"
#include "norm.h"

struct Layer {
  long inputs, outputs;
  float *weight, *bias, *gain, *shift;  // all but the weight [outputs, inputs] may be null

  Normalised normalised(const float* row, float eps) const {
    return {row, gain, shift, outputs, eps};
  }
  long gradients() const { return (inputs + 3) * outputs; }  // a place for all four
};

struct Network {
  const Layer* layers;
  long count, dense;  // the inputs after the first `dense` are mostly zeros
  float eps;
  std::vector<Buffer> tables;

  Network(const Layer* layers, long count, long dense, float eps)
      : layers(layers), count(count), dense(dense), eps(eps) {
    for (long l = 0; l < count; l++)
      tables.push_back(transposed(layers[l].weight, layers[l].outputs, layers[l].inputs));
  }

  // For n rows. Layer l's values before its norm go to `raw`, from row l * spacing on.
  void forward(long n, Rows input, Rows raw, long spacing, Rows hidden, Rows out) const {
    for (long l = 0; l < count; l++) {
      const Layer& layer = layers[l];
      const long split = l ? layer.inputs : dense;
      const Rows output = l + 1 < count ? hidden : out;
      const Rows sums = layer.gain ? raw.from(l * spacing) : output;
      product(n, split, layer.outputs, input, tables[l], {layer.bias, 0}, sums);
      if (split < layer.inputs)
        add_sparse_product(n, layer.inputs - split, layer.outputs, input.from(0, split),
                           tables[l].from(split), sums);
      for (long r = 0; layer.gain && r < n; r++) layer.normalised(sums[r], eps).activate(output[r]);
      input = output;
    }
  }
};
