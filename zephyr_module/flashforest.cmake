# flashforest_add_models(<target> MANIFEST <file> [BOARD <board>] [BASE_DIRECTORY <dir>])
#
# Generates C for the models in a manifest and builds it into <target>. See docs/cmake.md.

if(CMAKE_VERSION VERSION_LESS 3.18)
  message(FATAL_ERROR "flashforest needs CMake 3.18 or newer")
endif()
cmake_policy(VERSION 3.18...3.31)
include("${CMAKE_CURRENT_LIST_DIR}/board.cmake")

# A C++ project would pass over the generated .c files without a word.
if(PROJECT_NAME AND NOT CMAKE_C_COMPILER_LOADED)
  enable_language(C)
endif()

set(FLASHFOREST_PYTHON "" CACHE STRING "A Python with flashforest's dependencies; found if empty")

function(flashforest_add_models target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MANIFEST;BOARD;BASE_DIRECTORY" "")
  if(NOT TARGET "${target}" OR NOT DEFINED arg_MANIFEST OR DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: flashforest_add_models(<target> MANIFEST <file> [BOARD <board>])")
  endif()
  get_target_property(has_models ${target} FLASHFOREST_MANIFEST)
  if(has_models)
    message(FATAL_ERROR "${target} already has models: name them all in one manifest")
  elseif(NOT CMAKE_C_COMPILER_LOADED)
    message(FATAL_ERROR "flashforest generates C: include flashforest.cmake after project()")
  endif()
  if(NOT arg_BASE_DIRECTORY)
    set(arg_BASE_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  endif()
  set(work "${CMAKE_BINARY_DIR}/flashforest/${target}")
  get_filename_component(manifest "${arg_MANIFEST}" ABSOLUTE BASE_DIR "${arg_BASE_DIRECTORY}")
  if(arg_BOARD MATCHES "\\.ya?ml$")
    get_filename_component(arg_BOARD "${arg_BOARD}" ABSOLUTE BASE_DIR "${arg_BASE_DIRECTORY}")
  endif()

  set_target_properties(${target} PROPERTIES
    FLASHFOREST_MANIFEST "${manifest}" FLASHFOREST_BOARD "${arg_BOARD}"
  )
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${work}/generated>")
  # The flags that name the core may be added after this call.
  if(CMAKE_VERSION VERSION_LESS 3.19)
    _flashforest_generate(${target})
  else()
    cmake_language(EVAL CODE "cmake_language(DEFER CALL _flashforest_generate [[${target}]])")
  endif()
endfunction()

function(_flashforest_generate target)
  set(work "${CMAKE_BINARY_DIR}/flashforest/${target}")
  set(generate "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/generate.cmake")
  get_target_property(manifest ${target} FLASHFOREST_MANIFEST)
  _flashforest_launcher(launcher "${work}")
  _flashforest_board_options(board ${target})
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
  _flashforest_check_headers(${target} "${outputs}")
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

function(_flashforest_check_headers target outputs)
  list(FILTER outputs INCLUDE REGEX "\\.h$")
  get_target_property(folders ${target} INCLUDE_DIRECTORIES)
  foreach(folder IN LISTS folders)
    if(folder MATCHES "/flashforest/[^/]+/generated>$")
      break() # Those after it are searched after it.
    endif()
    foreach(header IN LISTS outputs)
      if(EXISTS "${folder}/${header}")
        message(FATAL_ERROR "${folder}/${header} would be found in place of ${header}; rename the model")
      endif()
    endforeach()
  endforeach()
endfunction()
