"""Jitterbit's functions that are not offered, and what to do instead. An installed function takes precedence."""

ALTERNATIVES = {
    "GetOperationQueue WaitForOperation": "call RunOperation, which waits, or use a for_each step with concurrency",
    "RunOperationFromProject": "call the other project's api with an http step",
    "RunPlugin GetHostByIP": "use a python step",
    "GetSourceAttrNames GetSourceElementNames": "source data is made of dictionaries, so use GetKeys(Source.node)",
    "GetSourceInstanceArray GetSourceInstanceElementArray GetSourceInstanceMap GetSourceInstanceElementMap": (
        "source data is made of dictionaries, so read Source.node itself"
    ),
    "GetXMLString": "read the XML as text and use SelectSingleNode",
    "IsNil": "use IsNull",
    "SetDBInsert SetDBUpdate": "use a sql step with the statement that you need",
    "DiffAdd DiffComplete DiffDelete DiffKeyList DiffNode DiffUpdate InitializeDiff OrderedDiffKeyList ResetDiff "
    "SetDiffChunkSize": "keep the last snapshot or a high-water mark with a state step",
    "ArrayToMultipleValues LDAPAdd LDAPConnect LDAPDeleteEntry LDAPExecute LDAPRemove LDAPRename LDAPReplace "
    "LDAPSearch": "use an LDAP library in a python step",
    "NetSuiteGetSelectValue NetSuiteGetServerTime NetSuiteLogin": "call NetSuite's API with an http step",
    "GetSalesforceTimestamp LoginToSalesforceAndGetTimeStamp SalesforceLogin SetSalesforceSession SfCacheLookup "
    "SfLookup SfLookupAll SfLookupAllToFile": "call Salesforce's API with an http step and oauth2",
    "SetScriptResult": "it belongs to JavaScript, and here the last statement is the result",
}
