#include "kernels/panel.hpp"

#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace grantfree::kernels {

Storage::Storage(Size bytes) {
  constexpr Size huge_page = 2 << 20;
  const size_t alignment = bytes >= huge_page ? huge_page : block_bytes;
  size_t space = bytes + alignment;
  block_.reset(std::calloc(space, 1));
  if (!block_) throw std::bad_alloc();
  aligned_ = block_.get();
  std::align(alignment, bytes, aligned_, space);
#ifdef __linux__
  // Gathering scattered pilots from small pages would miss the TLB on every row.
  if (bytes >= huge_page) madvise(aligned_, bytes, MADV_HUGEPAGE);
#endif
}

}  // namespace grantfree::kernels
