#include "theory/block.hpp"

namespace grantfree {
namespace {

using Eigen::ArrayXd;

class DenseBlock final : public Block {
 public:
  DenseBlock(std::vector<BlockGroup> groups, std::vector<Dense> factors)
      : Block(std::move(groups), flatten(Dense::identity(factors[0].cols()))),
        size_(factors[0].cols()),
        factors_(std::move(factors)) {}

  Point at(const Flat& noise) const override {
    return evaluate(whitener_of(unflatten(noise, size_)));
  }

  Point at(const Flat& noise, const Point& from) const override {
    const Dense further = whitener_of(unflatten(noise, size_));
    return evaluate(product(from.whitener, further, Shape::upper_triangular));
  }

  Flat derivative(const Point& point, const Flat& flat_change) const override {
    const Dense change = unflatten(flat_change, size_), total(size_, size_);
    for (const Modes& modes : point.groups) {
      // Modes far below the noise do not respond to it, and many modes of a real array are such.
      const Response& response = modes.response;
      Index rank = modes.snr.size();
      while (rank > 1 && response.direct(rank - 1, 0) <= 1e-5 * response.direct(0, 0)) --rank;

      const Dense directions = modes.directions.top(rank);
      const Dense local = outer(product(directions, change), directions);
      const Flat diagonal = local.matrix().diagonal().real();
      local.matrix().array() *= response.direct.topLeftCorner(rank, rank).array();
      local.matrix().diagonal().real() += response.shared.topLeftCorner(rank, rank) * diagonal;
      total.add_inner(directions, product(local, directions));
    }
    return flatten(total);
  }

  /// Power iteration from the longest row.
  double radius(const Flat& flat) const override {
    const Dense matrix = unflatten(flat, size_);
    Index longest = 0;
    double estimate = std::sqrt(matrix.row_energies().maxCoeff(&longest));
    Dense vector(matrix.matrix().row(longest));
    for (int power = 0; power < 4 && estimate > 0; ++power) {
      vector = product(vector.scaled(ArrayXd::Constant(1, 1 / estimate)), matrix);
      estimate = std::sqrt(vector.row_energies()[0]);
    }
    return estimate;
  }

  Flat along(const Modes& modes, const ArrayXd& variances) const override {
    return flatten(inner(modes.directions, modes.directions.scaled(variances)));
  }

  Flat error(std::size_t group, const Modes* modes) const override {
    const Dense& factor = factors_[group];
    if (modes == nullptr) {
      return groups()[group].gains.energy() * flatten(inner(factor, factor));
    }
    const Dense rotated = inner(modes->rotation, factor);
    return flatten(inner(rotated, rotated.scaled(modes->response.error)));
  }

 private:
  Point evaluate(const Dense& whitener) const {
    Point point;
    const Dense error(size_, size_);
    point.groups.reserve(factors_.size());
    for (std::size_t m = 0; m < factors_.size(); ++m) {
      const auto [rotation, directions, snr] =
          singular_modes(product(factors_[m], whitener, Shape::upper_triangular));
      const ArrayXd once = ArrayXd::Ones(snr.size());
      Response response(groups()[m].gains, snr, once);
      error.add_inner(directions, directions.scaled(snr * response.error));
      point.groups.push_back({snr, once, std::move(response), rotation, directions});
    }
    point.whitener = whitener;
    point.error = flatten(error);
    point.thermal = flatten(inner(whitener, whitener, Shape::upper_triangular));
    for (Index i = 0; i < size_; ++i) {
      const double pivot = std::norm(whitener.matrix()(i, i));
      point.penalty +=
          pivot - 1 - std::log(pivot) + whitener.matrix().row(i).tail(size_ - 1 - i).squaredNorm();
    }
    return point;
  }

  Index size_;
  std::vector<Dense> factors_;
};

}  // namespace

std::unique_ptr<Block> dense_block(std::vector<BlockGroup> groups, std::vector<Dense> factors) {
  return std::make_unique<DenseBlock>(std::move(groups), std::move(factors));
}

}  // namespace grantfree
