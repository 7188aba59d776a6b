"""What each task does, in words for a paper's methods. A name in braces cites one of the references."""

REFERENCES = {
    "guo": "Guo Z, Hall RW. Parallel thinning with two-subiteration algorithms. Commun ACM 1989;32(3):359-373. "
    "doi:10.1145/62065.62074",
    "knudtson": "Knudtson MD, Lee KE, Hubbard LD, Wong TY, Klein R, Klein BEK. Revised formulas for summarizing "
    "retinal vessel diameters. Curr Eye Res 2003;27(3):143-149. doi:10.1076/ceyr.27.3.143.16049",
    "hart": "Hart WE, Goldbaum M, Côté B, Kube P, Nelson MR. Measurement and classification of retinal vascular "
    "tortuosity. Int J Med Inform 1999;53(2-3):239-252. doi:10.1016/S1386-5056(98)00163-4",
    "grisan": "Grisan E, Foracchia M, Ruggeri A. A novel method for the automatic grading of retinal vessel "
    "tortuosity. IEEE Trans Med Imaging 2008;27(3):310-319. doi:10.1109/TMI.2007.904657",
    "wilkinson": "Wilkinson CP, Ferris FL, Klein RE, et al. Proposed international clinical diabetic retinopathy "
    "and diabetic macular edema disease severity scales. Ophthalmology 2003;110(9):1677-1682. "
    "doi:10.1016/S0161-6420(03)00475-5",
    "etdrs": "Early Treatment Diabetic Retinopathy Study Research Group. Grading diabetic retinopathy from "
    "stereoscopic color fundus photographs: an extension of the modified Airlie House classification. "
    "ETDRS report number 10. Ophthalmology 1991;98(5 Suppl):786-806.",
}
METHODS = {
    "triage": "Each picture's kind and quality were judged automatically, and a value that could not be measured "
    "was left empty.",
    "landmarks": "In fundus photographs a neural network located the optic disc and the fovea.",
    "disc": "The disc and cup were outlined by a neural network, and the vertical cup-to-disc ratio was the cup's "
    "height over the disc's.",
    "glaucoma": "A calibrated probability of glaucoma was estimated from the disc's appearance and its cup.",
    "retina": "A neural network gave a calibrated probability of referable retinal disease and a grade of diabetic "
    "retinopathy on the international scale {wilkinson}.",
    "vessels": "Arteries and veins were segmented by a neural network and thinned to centrelines {guo}. "
    "Widths were taken at half the depth of the green profile, corrected for the picture's blur. The central "
    "retinal artery and vein equivalents combined the six widest vessels of each type {knudtson}, each "
    "counted by the probability of its type, averaged over rings "
    "from 1 to 1.5 disc diameters from the disc's centre. Tortuosity was measured as arc over chord, as mean "
    "absolute curvature {hart} and as tortuosity density {grisan}, and fractal dimension by box counting.",
    "oct": "Macular OCT B-scans were classified by a neural network.",
    "thickness": "On OCT, retinal thickness was measured from the inner limiting membrane to Bruch's membrane, and "
    "averaged over the fields of the ETDRS grid {etdrs} where the scans covered them.",
}
