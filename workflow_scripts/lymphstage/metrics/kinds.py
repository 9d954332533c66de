"""The metrics' names, by what each needs of a tool, and their titles."""

FROM_DETECTIONS = ("froc", "froc_steps")
FROM_SCORES = ("auc", "spared")
FROM_CALLS = ("sensitivity", "specificity", "ppv", "npv", "sensitivity_itc", "sensitivity_micro", "sensitivity_macro")
FROM_CHECKS = ("needs_review", "cleared", "silently_missed")
KAPPAS = ("kappa", "slide_kappa")

# In the order of a table's rows, in which those of the first release come first.
TITLES = {
    "froc": "FROC",
    "auc": "AUC",
    "kappa": "Patient kappa",
    "slide_kappa": "Slide kappa",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "sensitivity_itc": "ITC found",
    "sensitivity_micro": "Micro found",
    "sensitivity_macro": "Macro found",
    "spared": "Spared in hindsight",
    "needs_review": "Need review",
    "cleared": "Cleared",
    "silently_missed": "Metastases cleared",
    "froc_steps": "FROC by steps",
}
# The metrics that are shown side by side, under a file's name and a heading.
TABLES = {
    "detection": ("Detection and staging", ("froc", "auc", *KAPPAS)),
    "diagnosis": ("Slides, at the operating point", FROM_CALLS[:4]),
    "sizes": ("Sensitivity by the slide's label", FROM_CALLS[4:]),
    "workload": ("Reading", ("spared", *FROM_CHECKS)),
}
IN_DIFFERENCES = ("froc", "auc", *KAPPAS, "sensitivity", "specificity")
IN_GROUPS = ("froc", "auc", "kappa", *FROM_CALLS[:4], "needs_review")
LOWER_IS_BETTER = ("needs_review", "silently_missed")
# More cleared slides can be more missed ones.
NEITHER_IS_BETTER = ("cleared",)
