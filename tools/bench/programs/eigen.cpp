// Eigen as a contestant: dense expressions on bands of rows that its thread pool shares out, and the Tensor
// module for permutations.
#define EIGEN_USE_THREADS
#include <Eigen/Core>
#include <unsupported/Eigen/CXX11/Tensor>

#include "contestant.hpp"

namespace {

using Eigen::Index;
using Device = Eigen::ThreadPoolDevice;
using Matrix = Eigen::Map<Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;
using Vector = Eigen::Map<Eigen::Array<float, 1, Eigen::Dynamic>>;

/// The last two axes of an operand, at one place along the axes before them.
Matrix matrix(const bench::Operand& operand, Index place = 0) {
  const Index rows = operand.shape.end()[-2];
  const Index columns = operand.shape.back();
  return {operand.data + place * rows * columns, rows, columns};
}

/// One run along the last axis. An operand of rank 1 broadcasts.
Vector line(const bench::Operand& operand, Index i) {
  const Index length = operand.shape.back();
  return {operand.data + (operand.shape.size() == 1 ? 0 : i * length), length};
}

/// Gives each thread one band of [0, count), unless waking the pool would take longer than the work.
bench::Work in_bands(const Device& device, Index count, Index cells,
                     const std::function<void(Index, Index)>& body) {
  const Index bands = cells < (1 << 18) ? 1 : std::min<Index>(count, device.numThreads());
  return [=, &device] {
    Eigen::Barrier barrier(static_cast<unsigned>(bands - 1));
    for (Index band = 1; band < bands; ++band) {
      device.enqueue_with_barrier(&barrier,
                                  [&, band] { body(count * band / bands, count * (band + 1) / bands); });
    }
    body(0, count / bands);
    barrier.Wait();
  };
}

template <class Body>
bench::Work by_lines(const Device& device, const bench::Operand& operand, const Body& body) {
  return in_bands(device, operand.shape[0], operand.cells(), [=](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) body(i);
  });
}

template <int rank>
bench::Work shuffle(const Device& device, const bench::Row& row, const bench::Numbers& perm) {
  const auto fixed = [](const bench::Numbers& numbers) {
    Eigen::array<Index, rank> array;
    std::ranges::copy(numbers, array.begin());
    return array;
  };
  using Tensor = Eigen::TensorMap<Eigen::Tensor<float, rank, Eigen::RowMajor>>;
  const Tensor x(row.operands[0].data, fixed(row.operands[0].shape));
  Tensor out(row.operands[1].data, fixed(row.operands[1].shape));
  return [=, &device, axes = fixed(perm)]() mutable { out.device(device) = x.shuffle(axes); };
}

bench::Work product(const Device& device, const bench::Row& row) {
  const auto& t = row.operands;
  const Index batch = t[2].shape[0];
  const Index rows = t[2].shape[1];
  const bool dx = row.operation == "bmm_dx";
  const bool dy = row.operation == "bmm_dy";
  return in_bands(device, batch * rows, t[0].cells() * t[2].shape[2] / 8, [=, &t](Index begin, Index end) {
    for (Index count = 0; begin < end; begin += count) {
      const Index top = begin % rows;
      count = std::min(rows - top, end - begin);
      const Matrix x = matrix(t[0], begin / rows);
      const Matrix y = matrix(t[1], begin / rows);
      Matrix out = matrix(t[2], begin / rows);
      if (dx) {
        out.middleRows(top, count).noalias() = x.middleRows(top, count) * y.transpose();
      } else if (dy) {
        out.middleRows(top, count).noalias() = x.middleCols(top, count).transpose() * y;
      } else {
        out.middleRows(top, count).noalias() = x.middleRows(top, count) * y;
      }
    }
  });
}

bench::Work slice(const Device& device, const bench::Row& row) {
  using EveryOther = Eigen::Map<Eigen::Array<float, 1, Eigen::Dynamic>, 0, Eigen::InnerStride<2>>;
  const bench::Operand& x = row.operands[0];
  const bench::Operand& out = row.operands[1];
  const bool first_axis = row.numbers[0] == 0;
  const Index start = row.numbers[1];
  const Index stop = row.numbers[2];
  const Index step = row.numbers[3];
  if (row.operation == "slice") {
    return by_lines(device, out, [=](Index i) {
      if (first_axis) {
        line(out, i) = line(x, start + i * step);
      } else if (step == 1) {
        line(out, i) = line(x, i).segment(start, stop - start);
      } else {
        line(out, i) = EveryOther(line(x, i).data() + start, out.shape[1]);
      }
    });
  }
  return by_lines(device, out, [=](Index i) {
    Vector to = line(out, i);
    if (first_axis && i >= start && i < stop && (i - start) % step == 0) {
      to = line(x, (i - start) / step);
    } else if (!first_axis && step == 1) {
      to.head(start).setZero();
      to.segment(start, stop - start) = line(x, i);
      to.tail(to.size() - stop).setZero();
    } else {
      to.setZero();
      if (!first_axis) EveryOther(to.data() + start, x.shape[1]) = line(x, i);
    }
  });
}

bench::Work sum(const Device& device, const bench::Row& row) {
  const bench::Operand& x = row.operands[0];
  const bench::Operand& out = row.operands[1];
  if (row.operation == "sum_all") return [=] { *out.data = Vector(x.data, x.cells()).sum(); };
  if (row.operation == "conv_bias_backward") {
    return in_bands(device, x.shape[1], x.cells(), [=](Index begin, Index end) {
      std::fill(out.data + begin, out.data + end, 0.0F);
      for (Index image = 0; image < x.shape[0]; ++image) {
        for (Index i = begin; i < end; ++i) out.data[i] += matrix(x, image * x.shape[1] + i).sum();
      }
    });
  }
  if (x.shape.size() == 3) {
    return by_lines(device, x, [=](Index i) {
      line(out, i).setZero();
      for (Index j = 0; j < x.shape[1]; ++j) line(out, i) += line(x, i * x.shape[1] + j);
    });
  }
  if (row.numbers[0] == 1) return by_lines(device, x, [=](Index i) { out.data[i] = line(x, i).sum(); });
  return in_bands(device, x.shape[1], x.cells(), [=](Index begin, Index end) {
    Vector sums(out.data + begin, end - begin);
    sums.setZero();
    for (Index i = 0; i < x.shape[0]; ++i) sums += line(x, i).segment(begin, end - begin);
  });
}

bench::Work prepare(const Device& device, const bench::Row& row) {
  const auto& t = row.operands;
  const std::string& name = row.operation;
  const auto each_line = [&](const auto& body) { return by_lines(device, t.back(), body); };
  if (name == "sgd_update") return each_line([&t](Index i) { line(t[1], i) -= bench::rate * line(t[0], i); });
  if (name == "add") return each_line([&t](Index i) { line(t[2], i) = line(t[0], i) + line(t[1], i); });
  if (name == "div") return each_line([&t](Index i) { line(t[2], i) = line(t[0], i) / line(t[1], i); });
  if (name == "cat") return each_line([&t](Index i) { line(t[2], i) << line(t[0], i), line(t[1], i); });
  if (name == "mul_backward") {
    return in_bands(device, t[0].shape[1], t[0].cells(), [&t](Index begin, Index end) {
      const auto part = [&](std::size_t k, Index i) {
        return Vector(line(t[k], i).data() + begin, end - begin);
      };
      for (Index i = 0; i < t[0].shape[0]; ++i) {
        part(3, i) += part(0, i) * part(2, i);
        part(4, i) += part(0, i) * part(1, i);
      }
    });
  }
  if (name == "transpose") return shuffle<2>(device, row, {1, 0});
  if (name == "permute") return shuffle<4>(device, row, row.numbers);
  if (name.starts_with("slice")) return slice(device, row);
  if (name.starts_with("bmm")) return product(device, row);
  if (name.starts_with("sum") || name == "conv_bias_backward") return sum(device, row);
  throw std::invalid_argument("no such operation: " + name);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  Eigen::ThreadPool pool(std::stoi(arguments[1]));
  const Device device(&pool, pool.NumThreads());
  bench::serve([&](const bench::Row& row) { return prepare(device, row); });
}
