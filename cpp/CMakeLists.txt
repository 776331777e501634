include(CheckCXXSymbolExists)
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

find_path(SPARSEGS_EIGEN_DIR Eigen/Core PATH_SUFFIXES eigen3 cmeel.prefix/include/eigen3)
if(NOT SPARSEGS_EIGEN_DIR)
  message(FATAL_ERROR "sparsegs needs the headers of Eigen 3.4 or later. Install them "
                      "(Debian: libeigen3-dev), or set SPARSEGS_EIGEN_DIR to their folder.")
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
file(GLOB variant_sources CONFIGURE_DEPENDS src/kernels/variants/*.cpp)
list(REMOVE_ITEM sources ${variant_sources})

add_library(sparsegs ${sources})
add_library(sparsegs::sparsegs ALIAS sparsegs)
set_target_properties(sparsegs PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(sparsegs PUBLIC cxx_std_17)
target_include_directories(sparsegs
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE src)
target_include_directories(sparsegs SYSTEM PRIVATE ${SPARSEGS_EIGEN_DIR})
# Eigen's namespace is renamed, so that the linker cannot exchange its inline functions for those
# of a consumer's Eigen, which may be another version or align memory differently.
target_compile_definitions(sparsegs PRIVATE Eigen=sparsegs_eigen EIGEN_DONT_PARALLELIZE)
# Where an enclosing project turns on AVX-512, GCC 12 warns about the placeholders in its own
# intrinsics, which Eigen calls.
check_cxx_symbol_exists(__AVX512F__ cstddef SPARSEGS_AVX512_EVERYWHERE)
if(SPARSEGS_AVX512_EVERYWHERE AND CMAKE_CXX_COMPILER_ID STREQUAL GNU
   AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  target_compile_options(sparsegs PRIVATE -Wno-maybe-uninitialized)
endif()

set(SPARSEGS_LINKS_OPENMP OFF)
if(SPARSEGS_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
  if(OpenMP_CXX_FOUND)
    target_link_libraries(sparsegs PRIVATE OpenMP::OpenMP_CXX)
    get_target_property(type sparsegs TYPE)
    if(type STREQUAL STATIC_LIBRARY)
      set(SPARSEGS_LINKS_OPENMP ON)
    endif()
  else()
    message(WARNING "This compiler has no OpenMP, so sparsegs will run on one thread.")
  endif()
endif()

# The hot kernels are compiled once per instruction set. They are always optimised, so that no
# inline function built with wide instructions is left for the linker to share.
function(sparsegs_kernel_variant name)
  set(target sparsegs_kernels_${name})
  add_library(${target} OBJECT ${variant_sources})
  target_include_directories(${target} PRIVATE include src)
  target_compile_definitions(${target} PRIVATE SPARSEGS_VARIANT=k${name})
  target_compile_options(${target} PRIVATE -O3 -ffp-contract=fast ${ARGN})
  set_target_properties(${target} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
  target_sources(sparsegs PRIVATE $<TARGET_OBJECTS:${target}>)
endfunction()

sparsegs_kernel_variant(Baseline)
check_cxx_symbol_exists(__x86_64__ cstddef SPARSEGS_X86_64)
if(SPARSEGS_X86_64)
  set(avx2 -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni)
  sparsegs_kernel_variant(Avx2 ${avx2})
  sparsegs_kernel_variant(Avx512 ${avx512})
  target_compile_definitions(sparsegs PRIVATE SPARSEGS_X86_VARIANTS)
endif()

if(SPARSEGS_INSTALL)
  set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/sparsegs)
  configure_file(sparsegsConfig.cmake.in sparsegsConfig.cmake @ONLY)
  write_basic_package_version_file(sparsegsConfigVersion.cmake COMPATIBILITY SameMajorVersion)
  install(TARGETS sparsegs EXPORT sparsegsTargets)
  install(DIRECTORY include/ TYPE INCLUDE)
  install(EXPORT sparsegsTargets NAMESPACE sparsegs:: DESTINATION ${package_dir})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/sparsegsConfig.cmake
                ${CMAKE_CURRENT_BINARY_DIR}/sparsegsConfigVersion.cmake
          DESTINATION ${package_dir})
endif()
