# Writes caret's models, with caret's own predictions for the rows of caret.csv, where a factor is
# its code. Run it in this folder. It needs caret, which the tests do not.
suppressMessages(library(caret))
set.seed(1)
n <- 60
x <- data.frame(
  a = round(rnorm(n), 2),
  "b c" = round(rnorm(n, sd = 30)),
  colour = factor(sample(c("red", "green", "blue"), n, TRUE), c("red", "green", "blue")),
  flag = runif(n) > 0.5,
  check.names = FALSE
)
value <- x$a + x$`b c` / 30 + 2 * (x$colour == "green") + x$flag
class <- factor(ifelse(value > 1, "high", "low"))
answers <- data.frame(data.matrix(x), check.names = FALSE)

keep <- function(name, model) {
  saveRDS(model, paste0("caret-", name, ".rds"), compress = "xz")
  is_value <- model$modelType == "Regression"
  answers[[name]] <<- if (is_value) predict(model, x) else predict(model, x, type = "prob")$high
}
once <- trainControl(method = "none", classProbs = TRUE)
forest <- data.frame(mtry = 2)
ranger <- data.frame(mtry = 2, splitrule = "gini", min.node.size = 5)
keep("formula", train(class ~ ., cbind(x, class), trControl = once, tuneGrid = forest, ntree = 5))
keep("scaled", train(
  x, value, preProcess = c("center", "scale"), trControl = trainControl(method = "none"),
  tuneGrid = forest, ntree = 5
))
keep("ranger", train(x, class, "ranger", trControl = once, tuneGrid = ranger, num.trees = 5))
keep("ranger-formula", train(
  class ~ ., cbind(x, class), method = "ranger", preProcess = c("center", "scale"),
  trControl = once, tuneGrid = ranger, num.trees = 5
))
write.csv(answers, "caret.csv", row.names = FALSE)
