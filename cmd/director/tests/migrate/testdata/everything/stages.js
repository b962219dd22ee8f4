module.exports = function () { return [{ $project: { "fullDocument.salary": 0 } }]; }
