# The programs that scripts/bench runs. None is built by default.
find_package(Eigen3 REQUIRED NO_MODULE)
set(KERNLAW_PEERS "" CACHE PATH "A conda environment with libtorch")

function(bench_program name)
  add_executable(bench_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(bench_${name} PRIVATE ${ARGN})
  target_compile_options(bench_${name} PRIVATE -Wall -Wextra)
endfunction()

bench_program(impl kernlaw::impl)
bench_program(scalars kernlaw::impl kernlaw::oracle)
bench_program(judging kernlaw::impl kernlaw::laws)
bench_program(eigen Eigen3::Eigen Threads::Threads)
bench_program(plain PkgConfig::KERNLAW_HWY Threads::Threads)
target_compile_options(bench_eigen PRIVATE -O3 -march=native)
target_compile_options(bench_plain PRIVATE -O3 -march=native -ffp-contract=off)

# Its folders shadow the system's fmt, GMP and oneTBB, so it links nothing of kernlaw's.
if(KERNLAW_PEERS)
  bench_program(torch torch_cpu c10)
  target_include_directories(bench_torch SYSTEM PRIVATE ${KERNLAW_PEERS}/include)
  target_link_directories(bench_torch PRIVATE ${KERNLAW_PEERS}/lib)
endif()
add_custom_target(bench_programs)
add_dependencies(bench_programs bench_impl bench_scalars bench_judging bench_eigen bench_plain kernlaw_cli)
if(KERNLAW_PEERS)
  add_dependencies(bench_programs bench_torch)
endif()
