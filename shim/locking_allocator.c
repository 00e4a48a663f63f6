// For allocator_test: glibc's malloc, behind a mutex.
#include <pthread.h>
#include <stddef.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
void* __libc_malloc(size_t bytes);

void* malloc(size_t bytes) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&mutex);
  pthread_mutex_unlock(&mutex);
  return __libc_malloc(bytes);
}
