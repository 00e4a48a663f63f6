load("//bazel:cc.bzl", "fisim_test")
load("//bazel:unity.bzl", "fisim_unity_library")

# It replaces parts of the C library, so it belongs in a test program and never
# in the plugin.
fisim_unity_library(
    name = "schedule",
    srcs = [
        "context.cc",
        "fiber.cc",
        "fiber.h",
        "interpose.h",
        "interpose_lock.cc",
        "interpose_thread.cc",
        "interpose_time.cc",
        "interpose_wait.cc",
        "interrupt.cc",
        "native.cc",
        "os_threads.cc",
        "ready_queue.cc",
        "runner.cc",
        "scheduler.cc",
        "scheduler_tasks.cc",
        "thread_exit.cc",
    ],
    hdrs = [
        "context.h",
        "interrupt.h",
        "native.h",
        "os_threads.h",
        "rank_mutex.h",
        "ready_queue.h",
        "runner.h",
        "scheduler.h",
        "task.h",
        "thread_exit.h",
        "timer_queue.h",
    ],
    copts = [
        # The sanitizers call some of the interposers while they start up.
        "-fno-sanitize=all",
        # The fortified headers define some of the same functions inline.
        "-U_FORTIFY_SOURCE",
        "-ftls-model=initial-exec",
    ],
    linkopts = [
        "-lboost_context",
        "-ldl",
        "-pthread",
    ],
    visibility = ["//shim:__subpackages__"],
    deps = [
        "//sim/api:runtime",
        "//sim/choice:pin",
        "@fisim_system//:absl",
    ],
    alwayslink = True,
)

fisim_test(
    name = "schedule_test",
    size = "medium",
    srcs = [
        "os_threads_test.cc",
        "scheduler_test.cc",
        "test_world.h",
    ],
    deps = [
        ":schedule",
        "//sim/choice:chooser",
    ],
)

# Apart, since it replaces dlsym, which the sanitizers need as they start up.
fisim_test(
    name = "native_test",
    srcs = ["native_test.cc"],
    tags = ["no-sanitizers"],
    deps = [":schedule"],
)
