# flashforest_add_models(<target> MANIFEST <file> [BOARD <board>] [BASE_DIRECTORY <dir>])
#
# Generates C for the models in a manifest and builds it into <target>. See docs/cmake.md.

if(CMAKE_VERSION VERSION_LESS 3.18)
  message(FATAL_ERROR "flashforest needs CMake 3.18 or newer")
endif()
cmake_policy(VERSION 3.18...3.31)

# A C++ project would pass over the generated .c files without a word.
if(PROJECT_NAME AND NOT CMAKE_C_COMPILER_LOADED)
  enable_language(C)
endif()

set(FLASHFOREST_PYTHON "" CACHE STRING "A Python with flashforest's dependencies; found if empty")

function(flashforest_add_models target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MANIFEST;BOARD;BASE_DIRECTORY" "")
  if(NOT TARGET "${target}" OR NOT DEFINED arg_MANIFEST OR DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: flashforest_add_models(<target> MANIFEST <file> [BOARD <board>])")
  elseif(TARGET ${target}_models)
    message(FATAL_ERROR "${target} already has models: name them all in one manifest")
  elseif(NOT CMAKE_C_COMPILER_LOADED)
    message(FATAL_ERROR "flashforest generates C: include flashforest.cmake after project()")
  endif()
  if(NOT arg_BASE_DIRECTORY)
    set(arg_BASE_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  endif()
  set(work "${CMAKE_BINARY_DIR}/flashforest/${target}")
  set(generate "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/generate.cmake")
  get_filename_component(manifest "${arg_MANIFEST}" ABSOLUTE BASE_DIR "${arg_BASE_DIRECTORY}")
  if(arg_BOARD MATCHES "\\.ya?ml$")
    get_filename_component(arg_BOARD "${arg_BOARD}" ABSOLUTE BASE_DIR "${arg_BASE_DIRECTORY}")
  endif()

  _flashforest_launcher(launcher "${work}")
  _flashforest_board_options(board "${arg_BOARD}")
  # One word a line, for generate.cmake and for `west flashforest`.
  set(project "${manifest}" ${board})
  foreach(name IN ITEMS launcher project)
    list(JOIN ${name} "\n" lines)
    file(WRITE "${work}/${name}.txt" "${lines}\n")
  endforeach()

  # Which files there will be depends on the models, so CMake has to generate as it configures.
  include("${generate}")
  file(STRINGS "${work}/inputs.txt" inputs ENCODING UTF-8)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs} "${work}/outputs.txt")
  list(TRANSFORM outputs PREPEND "${work}/generated/")

  # Build tools miss a model that is replaced by an older file, so every build asks again.
  add_custom_target(${target}_models
    COMMAND "${CMAKE_COMMAND}" "-Dwork=${work}" -P "${generate}"
    BYPRODUCTS ${outputs}
    COMMENT "Checking the models of ${target}"
    VERBATIM
  )
  add_dependencies(${target} ${target}_models)
  target_sources(${target} PRIVATE ${outputs})
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${work}/generated>")
  set_source_files_properties(${outputs} TARGET_DIRECTORY ${target}
    PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON
  )

  # Assembly goes through the C compiler: ASM need not be enabled, and the flags cannot differ.
  list(FILTER outputs INCLUDE REGEX "\\.S$")
  if(outputs)
    set_source_files_properties(${outputs} TARGET_DIRECTORY ${target}
      PROPERTIES LANGUAGE C COMPILE_OPTIONS "-xassembler-with-cpp"
    )
  endif()
endfunction()

function(_flashforest_launcher result work)
  # Any Python will do to start the launcher. Zephyr, ESP-IDF and the Pico SDK have found one.
  set(pythons ${PYTHON_EXECUTABLE} ${Python3_EXECUTABLE} ${PYTHON})
  if(NOT pythons)
    find_package(Python3 3.8 QUIET COMPONENTS Interpreter)
    set(pythons ${Python3_EXECUTABLE} ${FLASHFOREST_PYTHON})
  endif()
  if(NOT pythons)
    message(FATAL_ERROR "flashforest found no Python: install one, or set FLASHFOREST_PYTHON")
  endif()
  list(GET pythons 0 python)
  get_filename_component(root "${CMAKE_CURRENT_FUNCTION_LIST_DIR}" DIRECTORY)
  set(${result}
    "${python}" "${root}/plugin/launcher.py"
    "--python=${FLASHFOREST_PYTHON}" "--remember=${work}/python.txt"
    PARENT_SCOPE
  )
endfunction()

function(_flashforest_board_options result board)
  set(options "")
  if(CONFIG_BOARD_TARGET)
    list(APPEND options "--zephyr-target=${CONFIG_BOARD_TARGET}")
    if(CONFIG_XIP AND CONFIG_FLASH_SIZE AND CONFIG_SRAM_SIZE)
      # A boot loader leaves the application only a partition.
      math(EXPR flash "${CONFIG_FLASH_LOAD_SIZE} + 0")
      if(flash EQUAL 0)
        set(flash "${CONFIG_FLASH_SIZE}KiB")
      endif()
      list(APPEND options "--flash-size=${flash}" "--ram-size=${CONFIG_SRAM_SIZE}KiB")
    endif()
  elseif(NOT board AND PICO_PLATFORM MATCHES "^rp2350-(arm|riscv)")
    set(board "${CMAKE_MATCH_0}")
  elseif(NOT board)
    set(board generic)
  endif()
  if(board)
    list(APPEND options "--board=${board}")
  endif()
  set(${result} ${options} PARENT_SCOPE)
endfunction()
