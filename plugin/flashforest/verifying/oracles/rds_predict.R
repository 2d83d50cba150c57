# Predicts with the package that trained model.rds, for the rows in rows.bin.
# All files are in the working folder. Writes answers.bin: for each row, the value,
# or each class's share of the votes and then the number of the class.

model <- readRDS("model.rds")
forest <- model$forest
values <- readBin("rows.bin", "double", file.size("rows.bin") / 8)

as_frame <- function(names, levels) {
  rows <- matrix(values, ncol = length(names), byrow = TRUE)
  columns <- lapply(seq_along(names), function(i) {
    if (is.null(levels[[i]])) rows[, i] else factor(levels[[i]][rows[, i]], levels[[i]])
  })
  data.frame(setNames(columns, names), check.names = FALSE)
}

# Both packages break a tie at random, where flashforest takes the first class.
with_class <- function(shares, chosen, cutoff = 1) {
  merit <- t(t(shares) / cutoff)
  best <- merit >= apply(merit, 1, max) * (1 - 1e-12)
  cbind(shares, ifelse(rowSums(best) > 1, max.col(best, "first"), chosen))
}

ask_random_forest <- function() {
  loadNamespace("randomForest")
  class(model) <- "randomForest"
  names <- rownames(as.matrix(model$importance))
  rows <- as_frame(names, lapply(seq_along(names), function(i) {
    if (forest$ncat[i] > 1) forest$xlevels[[i]]
  }))
  if (model$type == "regression") {
    return(predict(model, rows))
  }
  shares <- unclass(predict(model, rows, type = "prob"))
  with_class(shares, as.integer(predict(model, rows)), forest$cutoff)
}

ask_ranger <- function() {
  loadNamespace("ranger")
  class(forest) <- "ranger.forest"
  # For each factor that ranger has ranked for itself, the rank of each code.
  coded <- lapply(strsplit(readLines("ranks.txt"), " "), as.integer)
  forest$covariate.levels <- lapply(seq_along(coded), function(i) {
    if (length(coded[[i]])) forest$covariate.levels[[i]]
  })
  rows <- as_frame(forest$independent.variable.names, lapply(seq_along(coded), function(i) {
    forest$covariate.levels[[i]][coded[[i]]]
  }))
  ask <- function(...) predict(forest, rows, num.threads = 1, verbose = FALSE, ...)$predictions
  if (forest$treetype == "Regression") {
    return(ask())
  }
  classes <- sort(forest$class.values)
  if (forest$treetype == "Classification") {
    each_tree <- matrix(ask(predict.all = TRUE), nrow(rows))
    shares <- matrix(sapply(classes, function(class) rowMeans(each_tree == class)), nrow(rows))
    return(with_class(shares, match(as.numeric(ask()), classes)))
  }
  shares <- ask()
  # ranger sorts the columns only where the response was a factor.
  if (is.null(forest$levels)) shares <- shares[, order(forest$class.values), drop = FALSE]
  with_class(shares, max.col(shares, "first"))
}

answers <- if (is.null(model$type)) ask_ranger() else ask_random_forest()
writeBin(as.double(t(answers)), "answers.bin")
