# Fits ranger, and prints its version, its CPU seconds and its score on test rows.
# Usage: Rscript fit.R FOLDER TREES FEATURES TASK
arguments <- commandArgs(trailingOnly = TRUE)
features <- as.integer(arguments[3])
classifies <- arguments[4] == "Classifier"

read_part <- function(name) {
  path <- file.path(arguments[1], name)
  rows <- matrix(readBin(path, "double", file.size(path) / 8), ncol = features + 1, byrow = TRUE)
  colnames(rows) <- paste0("c", 0:features)
  list(x = rows[, 1:features], y = rows[, features + 1])
}
train <- read_part("train")
test <- read_part("test")
invisible(loadNamespace("ranger"))

# The settings are scikit-learn's defaults, so that all trainers do the same work.
took <- system.time(model <- ranger::ranger(
  x = train$x, y = if (classifies) factor(train$y) else train$y,
  num.trees = as.integer(arguments[2]), mtry = if (classifies) floor(sqrt(features)) else features,
  min.node.size = 1, oob.error = FALSE, num.threads = 1, seed = 1, verbose = FALSE
))
predicted <- predict(model, test$x, num.threads = 1, verbose = FALSE)$predictions
score <- if (classifies) {
  mean(as.character(predicted) == as.character(test$y))
} else {
  1 - sum((predicted - test$y)^2) / sum((test$y - mean(test$y))^2)
}
cat(format(packageVersion("ranger")), took[["user.self"]] + took[["sys.self"]], score, "\n")
