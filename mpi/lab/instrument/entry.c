/* liboriel_check: the calls that -fsanitize=thread puts into a program, served for the race checker.
 * Volatile and atomic loads are not passed on: they are how a program polls a flag in its window. */
#include <stdint.h>
#include <string.h>

#include "mpi/lab/instrument/threads.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses,readability-non-const-parameter)
#define NOTE(address, size, writes) \
    (threads_end_poll(),            \
     oriel_private_access(__builtin_return_address(0), (const void *)(address), size, writes))

#define ENTRY(type, name, parameters, ...) \
    EXPORTED type name parameters;         \
    type name parameters                   \
    {                                      \
        __VA_ARGS__;                       \
    }

#define ACCESSES(prefix, size)                                                                        \
    ENTRY(void, __tsan_##prefix##read##size, (void *address), NOTE(address, size, false))             \
    ENTRY(void, __tsan_##prefix##write##size, (void *address), NOTE(address, size, true))             \
    ENTRY(void, __tsan_##prefix##read_write##size, (void *address), NOTE(address, size, true))        \
    ENTRY(void, __tsan_##prefix##volatile_read##size, (void *address), (void)address, threads_poll()) \
    ENTRY(void, __tsan_##prefix##volatile_write##size, (void *address), NOTE(address, size, true),    \
          threads_release())

#define ANY_ALIGNMENT(size) ACCESSES(, size) ACCESSES(unaligned_, size)
ANY_ALIGNMENT(1)
ANY_ALIGNMENT(2)
ANY_ALIGNMENT(4)
ANY_ALIGNMENT(8)
ANY_ALIGNMENT(16)

ENTRY(void, __tsan_read_range, (void *address, size_t size), NOTE(address, size, false))
ENTRY(void, __tsan_write_range, (void *address, size_t size), NOTE(address, size, true))
ENTRY(void, __tsan_init, (void), (void)0)
ENTRY(void, __tsan_func_entry, (void *caller), (void)caller, threads_enter_function())
ENTRY(void, __tsan_func_exit, (void), threads_leave_function())
ENTRY(void, __tsan_ignore_thread_begin, (void), (void)0)
ENTRY(void, __tsan_ignore_thread_end, (void), (void)0)
ENTRY(void, __tsan_vptr_read, (void **place), (void)place)
ENTRY(void, __tsan_vptr_update, (void **place, void *value), (void)place, (void)value)

/* The compiler leaves these to the sanitizer's own interceptors, so mpicc has the linker send them here. */
#define COPY(name, function)                                                                \
    ENTRY(void *, name, (void *to, const void *from, size_t size), NOTE(from, size, false), \
          NOTE(to, size, true);                                                             \
          return function(to, from, size))
#define FILL(name)                                                               \
    ENTRY(void *, name, (void *to, int byte, size_t size), NOTE(to, size, true); \
          return memset(to, byte, size))
COPY(__wrap_memcpy, memcpy)
COPY(__wrap_memmove, memmove)
FILL(__wrap_memset)
COPY(__tsan_memcpy, memcpy)
COPY(__tsan_memmove, memmove)
FILL(__tsan_memset)

/* Atomics are calls in place of the instructions, so they are carried out here, in the strongest order. */
#define ORDER __ATOMIC_SEQ_CST
#define RETURN_IN_ORDER(value)                \
    threads_release();                        \
    const __typeof__(value) result = (value); \
    threads_acquire();                        \
    return result
#define UPDATE(bits, type, name, builtin)                                                                  \
    ENTRY(type, __tsan_atomic##bits##_##name, (volatile type * place, type value, int order), (void)order; \
          RETURN_IN_ORDER(builtin(place, value, ORDER)))
#define SWAP_IF(bits, type, name)                                                                    \
    ENTRY(int, __tsan_atomic##bits##_##name,                                                         \
          (volatile type * place, type * expected, type value, int order, int failing), (void)order, \
          (void)failing;                                                                             \
          RETURN_IN_ORDER(__atomic_compare_exchange_n(place, expected, value, false, ORDER, ORDER)))
#define ATOMICS(bits, type)                                                                               \
    ENTRY(type, __tsan_atomic##bits##_load, (const volatile type *place, int order), (void)order;         \
          const type result = __atomic_load_n(place, ORDER); threads_acquire(); return result)            \
    ENTRY(void, __tsan_atomic##bits##_store, (volatile type * place, type value, int order), (void)order, \
          threads_release(), __atomic_store_n(place, value, ORDER))                                       \
    UPDATE(bits, type, exchange, __atomic_exchange_n)                                                     \
    UPDATE(bits, type, fetch_add, __atomic_fetch_add)                                                     \
    UPDATE(bits, type, fetch_sub, __atomic_fetch_sub)                                                     \
    UPDATE(bits, type, fetch_and, __atomic_fetch_and)                                                     \
    UPDATE(bits, type, fetch_or, __atomic_fetch_or)                                                       \
    UPDATE(bits, type, fetch_xor, __atomic_fetch_xor)                                                     \
    UPDATE(bits, type, fetch_nand, __atomic_fetch_nand)                                                   \
    SWAP_IF(bits, type, compare_exchange_strong)                                                          \
    SWAP_IF(bits, type, compare_exchange_weak)                                                            \
    ENTRY(type, __tsan_atomic##bits##_compare_exchange_val,                                               \
          (volatile type * place, type expected, type value, int order, int failing),                     \
          __tsan_atomic##bits##_compare_exchange_strong(place, &expected, value, order, failing);         \
          return expected)
ATOMICS(8, uint8_t)
ATOMICS(16, uint16_t)
ATOMICS(32, uint32_t)
ATOMICS(64, uint64_t)

ENTRY(void, __tsan_atomic_thread_fence, (int order), (void)order, threads_release(),
      __atomic_thread_fence(ORDER), threads_acquire())
ENTRY(void, __tsan_atomic_signal_fence, (int order), (void)order)
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses,readability-non-const-parameter)
