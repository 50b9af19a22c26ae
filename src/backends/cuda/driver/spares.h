#pragma once

#include <memory>
#include <mutex>
#include <vector>

namespace rabbet::cuda {

// A pool of objects that are costly to make and serve one thread at a time. It holds as many as were ever wanted at
// once.
template <typename T>
class Spares {
 public:
  struct Return {
    Spares* spares;
    void operator()(T* thing) const {
      const std::lock_guard lock(spares->mutex_);
      spares->things_.emplace_back(thing);
    }
  };
  using Loan = std::unique_ptr<T, Return>;

  // Lends the object that came back last, or else a new one made from `arguments`.
  template <typename... Args>
  Loan borrow(Args&&... arguments) {
    if (Loan spare = take()) return spare;
    return {new T(std::forward<Args>(arguments)...), {this}};
  }

 private:
  Loan take() {
    const std::lock_guard lock(mutex_);
    if (things_.empty()) return {nullptr, {this}};
    Loan loan(things_.back().release(), {this});
    things_.pop_back();
    return loan;
  }

  std::mutex mutex_;
  std::vector<std::unique_ptr<T>> things_;
};

}  // namespace rabbet::cuda
