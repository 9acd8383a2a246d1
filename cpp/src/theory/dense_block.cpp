#include "theory/block.hpp"
#include "theory/dense.hpp"

namespace grantfree {
namespace {

using Eigen::ArrayXd;
using Eigen::MatrixXcd;

class DenseBlock final : public Block {
 public:
  DenseBlock(std::vector<Member> members, const std::vector<MatrixXcd>& factors)
      : Block(std::move(members),
              flatten(MatrixXcd::Identity(factors[0].rows(), factors[0].rows()))),
        size_(factors[0].rows()),
        factors_(factors) {
    for (const MatrixXcd& factor : factors) modes_ += factor.cols();
  }

  Point at(const Flat& noise) const override {
    return evaluate(dense::whiten(square(noise), square(identity())));
  }

  Point at(const Flat& noise, const Point& from) const override {
    return evaluate(dense::whiten(square(noise), from.whitener));
  }

  Flat derivative(const Point& point, const Flat& change) const override {
    MatrixXcd left(size_, modes_), right(size_, modes_);
    Index used = 0;
    for (const Modes& modes : point.members) {
      // Modes far below the noise do not respond to it, and most modes of a real array are such.
      const Response& response = modes.response;
      Index rank = modes.snr.size();
      while (rank > 1 && response.direct(rank - 1, 0) <= 1e-6 * response.direct(0, 0)) --rank;

      const auto directions = modes.directions.leftCols(rank);
      MatrixXcd local = dense::inner(directions, dense::product(square(change), directions));
      const Flat diagonal = local.diagonal().real();
      local.array() *= response.direct.topLeftCorner(rank, rank).array();
      local.diagonal().real() += response.shared.topLeftCorner(rank, rank) * diagonal;
      left.middleCols(used, rank) = dense::product(directions, local);
      right.middleCols(used, rank) = directions;
      used += rank;
    }
    return flatten(dense::outer(left.leftCols(used), right.leftCols(used)));
  }

  double radius(const Flat& matrix) const override {
    Index longest = 0;
    double estimate = square(matrix).colwise().norm().maxCoeff(&longest);
    MatrixXcd vector = square(matrix).col(longest);
    for (int power = 0; power < 4 && estimate > 0; ++power) {
      vector = square(matrix) * (vector.col(0) * (1 / estimate));
      estimate = vector.norm();
    }
    return estimate;
  }

  Flat error(std::size_t member, const Modes* modes) const override {
    const MatrixXcd& factor = factors_[member];
    if (modes == nullptr) {
      return members()[member].population.energy() * flatten(dense::outer(factor, factor));
    }
    return flatten(
        dense::weighted_outer(dense::product(factor, modes->rotation), modes->response.error));
  }

 private:
  Eigen::Map<const MatrixXcd> square(const Flat& flat) const {
    return {reinterpret_cast<const Complex*>(flat.data()), size_, size_};
  }

  static Modes modes_of(const Population& population, const MatrixXcd& whitened) {
    auto [rotation, directions, snr] = dense::singular_modes(whitened);
    const ArrayXd once = ArrayXd::Ones(snr.size());
    return {snr, once, Response(population, snr, once), std::move(rotation), std::move(directions)};
  }

  Point evaluate(MatrixXcd whitener) const {
    Point point;
    MatrixXcd directions(size_, modes_);
    ArrayXd mmse(modes_);
    Index used = 0;
    for (std::size_t m = 0; m < factors_.size(); ++m) {
      const Modes& modes = point.members.emplace_back(
          modes_of(members()[m].population, dense::product(whitener, factors_[m])));
      directions.middleCols(used, modes.snr.size()) = modes.directions;
      mmse.segment(used, modes.snr.size()) = modes.snr * modes.response.error;
      used += modes.snr.size();
    }
    point.error = flatten(dense::weighted_outer(directions, mmse));
    point.thermal = flatten(dense::outer(whitener, whitener));
    for (Index i = 0; i < size_; ++i) {
      const double pivot = std::norm(whitener(i, i));
      point.penalty +=
          pivot - 1 - std::log(pivot) + whitener.col(i).tail(size_ - 1 - i).squaredNorm();
    }
    point.whitener = std::move(whitener);
    return point;
  }

  Index size_, modes_ = 0;
  std::vector<MatrixXcd> factors_;
};

}  // namespace

Flat flatten(const MatrixXcd& matrix) {
  return Flat::Map(reinterpret_cast<const double*>(matrix.data()), 2 * matrix.size());
}

std::unique_ptr<Block> dense_block(std::vector<Member> members,
                                   const std::vector<MatrixXcd>& factors) {
  return std::make_unique<DenseBlock>(std::move(members), factors);
}

}  // namespace grantfree
