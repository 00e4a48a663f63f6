workspace(name = "fisim")

load("//bazel:offline.bzl", "offline_rules")
load("//bazel:repositories.bzl", "fisim_repositories")

offline_rules()

fisim_repositories()
