#pragma once

#include "grantfree/matrix_ref.hpp"
#include "grantfree/model.hpp"
#include "grantfree/pilots.hpp"
#include "grantfree/receiver_options.hpp"

namespace grantfree::receiver {

/// Refuses the options that this kind of model cannot have.
void check_support(const Model& model, const ReceiverOptions& options);
/// That, and their ranges.
void check_options(const Model& model, const ReceiverOptions& options);
/// Also that the arrays of this model are within the limit.
void check_pilots(const Model& model, const ConstMatrixRef& pilots);
void check_pilots(const Model& model, const pilots::Fourier& pilots);
void check_known(const Model& model, const Vector<bool>& active, const Vector<Index>& choice);
void check_received(const Model& model, const ConstMatrixRef& received);
void check_same_sizes(const Model& model, const Model& replacement);

}  // namespace grantfree::receiver
