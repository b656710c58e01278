# Fits each case of a JSON file with lavaan, and writes its numbers as JSON: Rscript lavaan.R IN OUT
suppressMessages({ library(lavaan); library(jsonlite) })
files <- commandArgs(TRUE)
measures <- c("chisq", "df", "pvalue", "cfi", "tli", "rmsea", "rmsea.ci.lower", "rmsea.ci.upper", "srmr")
scaled <- c("chisq.scaled", "chisq.scaling.factor", "pvalue.scaled")
robust <- c("cfi.robust", "tli.robust", "rmsea.robust", "rmsea.ci.lower.robust", "rmsea.ci.upper.robust")

numbers <- function(case) {
  data <- read.csv(case$data)
  gaps <- anyNA(data)
  fit <- sem(case$model, data, fixed.x = FALSE, missing = if (gaps) "ml" else "listwise",
             estimator = if (case$robust) "MLR" else "ML")
  stopifnot(lavInspect(fit, "converged"))
  table <- parameterEstimates(fit, standardized = TRUE, remove.eq = TRUE)
  indices <- try(modindices(fit), silent = TRUE)
  list(
    parameters = table[c("lhs", "op", "rhs", "est", "se", "z", "pvalue", "ci.lower", "ci.upper", "std.all")],
    measures = as.list(fitMeasures(fit, c(measures, if (case$robust) c(scaled, if (!gaps) robust)))),
    modifications = if (is.data.frame(indices)) indices[c("lhs", "op", "rhs", "mi", "epc", "sepc.all")]
  )
}

cases <- read_json(files[1])
found <- lapply(cases, function(case) tryCatch(suppressWarnings(numbers(case)), error = conditionMessage))
write_json(found, files[2], auto_unbox = TRUE, digits = I(7), dataframe = "values", na = "null")
