# Usage: cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build &&
#        ctest --test-dir build
cmake_minimum_required(VERSION 3.20)
project(greeting CXX)

find_package(fisim 0.1 REQUIRED)

add_executable(greeting_test greeting_test.cc)
target_link_libraries(greeting_test fisim::testing_main)

enable_testing()
add_test(NAME calm COMMAND greeting_test)
add_test(NAME search COMMAND greeting_test)
set_tests_properties(search PROPERTIES ENVIRONMENT FI_SIM_SEEDS=100)
