// The whole image encoder and decoder. Each group of LANES images goes through every layer, forward
// and back, while it is in the cache; no activation is kept.
#include "convolutions.h"

namespace {

// Level 0 is the image. Layer l joins level l to level l + 1, which has half its side.
struct Stack {
  long side;
  std::vector<long> channels, weight, gain, bias;  // the last three are offsets in `parameters`
  std::vector<Convolution> convolutions;
  const float* parameters;
  long size = 0;

  // `parameters` has each layer's weight, gain and bias, from the image up. Gains and biases are
  // for level l + 1 when encoding and level l when decoding, where the image has a bias alone.
  Stack(long layers, long side, const int64_t* widths, const float* parameters, bool encodes)
      : side(side), channels(widths, widths + layers + 1), parameters(parameters) {
    for (long l = 0; l < layers; l++) {
      auto next = [&](long count) { return (size += count) - count; };
      weight.push_back(next(16 * channels[l] * channels[l + 1]));
      gain.push_back(next(encodes || l ? channels[l + encodes] : 0));
      bias.push_back(next(channels[l + encodes]));
      convolutions.emplace_back(parameters + weight[l], channels[l + 1], channels[l]);
    }
  }

  std::vector<Images> levels(bool with_image) const {
    std::vector<Images> levels;
    for (size_t l = 0; l < channels.size(); l++)
      levels.emplace_back(l || with_image ? side >> l : 0, channels[l]);
    return levels;
  }
};

// LayerNorm over channels, then SiLU. It leaves `raw` normalised, and keeps each pixel's scale.
struct Activation {
  std::vector<Vec> scales;

  [[gnu::noinline]] void forward(Images& raw, Images& out, const float* gain, const float* bias,
                                 float eps) {
    const long channels = raw.channels;
    scales.resize(raw.side * raw.side);
    for (long y = 0; y < raw.side; y++) {
      Vec *line = raw.at(y, 0), *to = out.at(y, 0), *scale = &scales[y * raw.side];
      for (long x = 0; x < raw.side; x++) {
        Vec *pixel = line + x * channels, mean{}, squares{};
        for (long c = 0; c < channels; c++) mean += pixel[c];
        mean *= 1.f / channels;
        for (long c = 0; c < channels; c++) pixel[c] -= mean, squares += pixel[c] * pixel[c];
        squares = squares * (1.f / channels) + eps;
        for (int lane = 0; lane < LANES; lane++) scale[x][lane] = 1 / std::sqrt(squares[lane]);
      }
      for (long x = 0, i = 0; x < raw.side; x++)
        for (long c = 0; c < channels; c++, i++)
          to[i] = silu((line[i] *= scale[x]) * gain[c] + bias[c]);
    }
  }

  // Turns the output's gradient into the input's, in place.
  [[gnu::noinline]] void backward(Images& unit, Images& gradient, const float* gain,
                                  const float* bias, float* d_gain, float* d_bias) {
    const long channels = unit.channels;
    std::vector<Vec> gain_sums(channels), bias_sums(channels);
    for (long y = 0; y < unit.side; y++)
      for (long x = 0; x < unit.side; x++) {
        Vec *u = unit.at(y, x), *g = gradient.at(y, x), shift{}, stretch{};
        for (long c = 0; c < channels; c++) {
          Vec slope = g[c] * silu_slope(u[c] * gain[c] + bias[c]);
          gain_sums[c] += slope * u[c], bias_sums[c] += slope;
          g[c] = slope * gain[c];
          shift += g[c], stretch += g[c] * u[c];
        }
        shift *= 1.f / channels, stretch *= 1.f / channels;
        Vec scale = scales[y * unit.side + x];
        for (long c = 0; c < channels; c++) g[c] = (g[c] - shift - u[c] * stretch) * scale;
      }
    for (long c = 0; c < channels; c++)
      d_gain[c] += total(gain_sums[c]), d_bias[c] += total(bias_sums[c]);
  }
};

// The images `first` to `first + count` of a batch, and their way into and out of lanes.
struct Group {
  long first, count;

  Group(long index, long images)
      : first(index * LANES), count(std::min<long>(LANES, images - first)) {}

  template <class Visit>
  void each_value(Images& images, Visit visit) const {
    const long line = images.side * images.channels;
    for (long lane = 0; lane < count; lane++)
      for (long y = 0, at = (first + lane) * images.side * line; y < images.side; y++)
        for (long i = 0; i < line; i++)
          visit(reinterpret_cast<float*>(images.at(y, 0) + i)[lane], at++);
  }

  [[gnu::noinline]] void read(const float* from, Images& images) const {
    if (count < LANES) std::fill(images.values.begin(), images.values.end(), Vec{});
    each_value(images, [=](float& value, long at) { value = from[at]; });
  }

  [[gnu::noinline]] void write(Images& images, float* to) const {
    each_value(images, [=](float& value, long at) { to[at] = value; });
  }

  // Calls visit(value in `images`, the pixels' value there from -0.5 to 0.5).
  template <class Visit>
  [[gnu::noinline]] void pair(const uint8_t* pixels, Images& images, Visit visit) const {
    static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "four bytes are read at a time");
    const long line = images.side * images.channels, area = images.side * line;
    for (long y = 0; y < images.side; y++) {
      std::vector<Ints> words(line / 4);
      for (long lane = 0; lane < count; lane++) {
        const uint8_t* from = pixels + (first + lane) * area + y * line;
        for (long i = 0; i < line; i += 4)
          std::memcpy(reinterpret_cast<int32_t*>(&words[i / 4]) + lane, from + i, 4);
      }
      Vec* to = images.at(y, 0);
      for (long i = 0; i < line; i++) {
        Ints bytes = words[i / 4] >> (8 * (i % 4)) & 255;
        visit(to[i], __builtin_convertvector(bytes, Vec) * (1.f / 255) - 0.5f);
      }
    }
  }
};

// Runs body(group, raw, out, activations, sums) for every group, with a workspace for each thread.
template <class Body>
void each_group(const Stack& stack, long images, float* sums, long size, Body body) {
  auto run = [&](long begin, long end, float* own) {
    if (begin == end) return;
    auto raw = stack.levels(false), out = stack.levels(true);
    std::vector<Activation> activations(raw.size());
    for (long index = begin; index < end; index++)
      body(Group(index, images), raw, out, activations, own);
  };
  share((images + LANES - 1) / LANES, LANES * stack.side * stack.side, sums, size, run);
}

}  // namespace

extern "C" {

// Without d_out, writes `embedding` [images, 4, 4, channels]. With it, writes d_parameters.
void encode(long images, long layers, long side, float eps, const int64_t* widths,
            const float* parameters, const uint8_t* pixels, float* embedding, const float* d_out,
            float* d_parameters) {
  const Stack s(layers, side, widths, parameters, true);
  auto run = [&](Group group, auto& raw, auto& out, auto& activations, float* sums) {
    group.pair(pixels, out[0], [](Vec& value, Vec pixel) { value = pixel; });
    for (long l = 0; l < layers; l++) {
      s.convolutions[l].down(out[l], raw[l + 1]);
      activations[l].forward(raw[l + 1], out[l + 1], parameters + s.gain[l], parameters + s.bias[l],
                             eps);
    }
    if (!d_out) return group.write(out[layers], embedding);
    group.read(d_out, out[layers]);  // from here on, gradients take the outputs' place
    for (long l = layers - 1; l >= 0; l--) {
      activations[l].backward(raw[l + 1], out[l + 1], parameters + s.gain[l],
                              parameters + s.bias[l], sums + s.gain[l], sums + s.bias[l]);
      add_weight_gradient(out[l + 1], out[l], sums + s.weight[l]);
      if (l) s.convolutions[l].up(out[l + 1], out[l]);
    }
  };
  each_group(s, images, d_parameters, d_out ? s.size : 0, run);
}

// Decodes `seed` [images, 4, 4, channels], and writes each image's squared error against `pixels`,
// with the gradients of half their sum.
void decode(long images, long layers, long side, float eps, const int64_t* widths,
            const float* parameters, const uint8_t* pixels, const float* seed, float* errors,
            float* d_seed, float* d_parameters) {
  const Stack s(layers, side, widths, parameters, false);
  auto run = [&](Group group, auto& raw, auto& out, auto& activations, float* sums) {
    group.read(seed, out[layers]);
    for (long l = layers - 1; l > 0; l--) {
      s.convolutions[l].up(out[l + 1], raw[l]);
      activations[l].forward(raw[l], out[l], parameters + s.gain[l], parameters + s.bias[l], eps);
    }
    s.convolutions[0].up(out[1], out[0]);

    Vec used{}, squares{};
    for (long lane = 0; lane < group.count; lane++) used[lane] = 1;
    std::vector<Vec> bias_sums(widths[0]);
    long channel = 0;
    group.pair(pixels, out[0], [&](Vec& value, Vec pixel) {
      value = (value + parameters[s.bias[0] + channel] - pixel) * used;
      squares += value * value, bias_sums[channel] += value;
      if (++channel == widths[0]) channel = 0;
    });
    store(errors + group.first, group.count, squares);
    for (long c = 0; c < widths[0]; c++) sums[s.bias[0] + c] += total(bias_sums[c]);

    for (long l = 0; l < layers; l++) {  // gradients take the outputs' place
      if (l)
        activations[l].backward(raw[l], out[l], parameters + s.gain[l], parameters + s.bias[l],
                                sums + s.gain[l], sums + s.bias[l]);
      add_weight_gradient(out[l + 1], out[l], sums + s.weight[l]);
      s.convolutions[l].down(out[l], out[l + 1]);
    }
    group.write(out[layers], d_seed);
  };
  each_group(s, images, d_parameters, s.size, run);
}
}
