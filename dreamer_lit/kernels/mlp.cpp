// A whole MLP: linear, LayerNorm and SiLU layers, and perhaps a last one that is linear alone.
#include "matrices.h"
#include "norm.h"

namespace {

struct Layer {
  long inputs, outputs;
  float *weight, *bias, *gain, *shift;  // all but the weight [outputs, inputs] may be null

  Normalised normalised(const float* row, float eps) const {
    return {row, gain, shift, outputs, eps};
  }
  long gradients() const { return (inputs + 3) * outputs; }  // a place for all four
};

// `raw` keeps every layer's values before its norm, as [layers, rows, hidden].
Rows raw_of(float* raw, const Layer* layers, long l, long rows, long first) {
  return Rows{raw, layers[0].outputs}.from(l * rows + first);
}

}  // namespace

extern "C" {

// The inputs after the first `dense` are mostly zeros. `raw` is null if no backward pass follows.
void mlp(long rows, long count, long dense, float eps, const Layer* layers, float* x, float* raw,
         float* out) {
  std::vector<Buffer> tables;
  for (long l = 0; l < count; l++)
    tables.push_back(transposed(layers[l].weight, layers[l].outputs, layers[l].inputs));
  share(rows, layers[0].inputs, nullptr, 0, [&](long begin, long end, float*) {
    const Buffer room(2 * CHUNK, layers[0].outputs);
    const Rows scratch = room, hidden = room.from(CHUNK);
    for (long first = begin, n; (n = std::min(CHUNK, end - first)) > 0; first += n) {
      Rows input = Rows{x, layers[0].inputs}.from(first);
      for (long l = 0; l < count; l++) {
        const Layer& layer = layers[l];
        const long split = l ? layer.inputs : dense;
        const Rows output = l + 1 < count ? hidden : Rows{out, layer.outputs}.from(first);
        const Rows sums = !layer.gain ? output
                          : raw       ? raw_of(raw, layers, l, rows, first)
                                      : scratch;
        fill(n, layer.outputs, layer.bias, sums);
        add_product(n, split, layer.outputs, input, tables[l], sums);
        if (split < layer.inputs)
          add_sparse_product(n, layer.inputs - split, layer.outputs, input.from(0, split),
                             tables[l].from(split), sums);
        for (long r = 0; layer.gain && r < n; r++)
          layer.normalised(sums[r], eps).activate(output[r]);
        input = output;
      }
    }
  });
}

// d_layers has [inputs + 3, outputs] for each layer: the weight's gradient, transposed, then those
// of bias, gain and shift. d_x may be null.
void mlp_backward(long rows, long count, long dense, float eps, const Layer* layers, float* x,
                  float* raw, float* d_out, float* d_x, float* d_layers) {
  long size = 0;
  for (long l = 0; l < count; l++) size += layers[l].gradients();
  share(rows, layers[0].inputs, d_layers, size, [&](long begin, long end, float* all_sums) {
    const long width = layers[0].outputs;
    const Buffer room(3 * CHUNK, width);
    const Rows hidden = room, passed[2] = {room.from(CHUNK), room.from(2 * CHUNK)};
    for (long first = begin, n; (n = std::min(CHUNK, end - first)) > 0; first += n) {
      Rows gradient = Rows{d_out, layers[count - 1].outputs}.from(first);
      if (layers[count - 1].gain) {  // the norm works in place, and d_out is the caller's
        for (long r = 0; r < n; r++) std::copy_n(gradient[r], width, passed[count % 2][r]);
        gradient = passed[count % 2];
      }
      for (long l = count - 1, at = size; l >= 0; l--) {
        const Layer& layer = layers[l];
        const Rows sums{all_sums + (at -= layer.gradients()), layer.outputs};
        for (long r = 0; r < n; r++) {
          if (layer.gain)
            layer.normalised(raw_of(raw, layers, l, rows, first)[r], eps)
                .activate_backward(gradient[r], sums[layer.inputs + 1]);
          if (layer.bias) add_row(layer.outputs, gradient[r], sums[layer.inputs]);
          if (l)
            layers[l - 1]
                .normalised(raw_of(raw, layers, l - 1, rows, first)[r], eps)
                .activate(hidden[r]);
        }
        const Rows input = l ? hidden : Rows{x, layer.inputs}.from(first);
        const long split = l ? layer.inputs : dense;
        add_product(split, n, layer.outputs, input, gradient, sums, true);
        add_flipped_sparse_product(n, layer.inputs - split, layer.outputs, input.from(0, split),
                                   gradient, sums.from(split));
        if (!l && !d_x) break;
        const Rows below = l ? passed[l % 2] : Rows{d_x, layer.inputs}.from(first);
        fill(n, layer.inputs, nullptr, below);
        add_product(n, layer.outputs, layer.inputs, gradient, {layer.weight, layer.inputs}, below);
        gradient = below;
      }
    }
  });
}
}
